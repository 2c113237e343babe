apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: cert-manager.io
  kinds: {Issuer: spec, ClusterIssuer: spec}
  pods:
    - &solver
      at: acme.solvers.*.http01.ingress
      under: podTemplate.spec
      labelsFrom: [podTemplate.metadata.labels]
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
    - {<<: *solver, at: acme.solvers.*.http01.gatewayHTTPRoute}
