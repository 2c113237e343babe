- Issuer shop/public (acme.solvers[0].http01.ingress):
    pods: 0
    requests:
      acmesolver: {cpu: 10m, memory: 64Mi}
    warnings: [spread-without-labels]
