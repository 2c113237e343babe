apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: public, namespace: shop}
spec:
  acme:
    server: https://acme.example.com/directory
    privateKeySecretRef: {name: account}
    solvers:
      - http01:
          ingress:
            ingressClassName: public
