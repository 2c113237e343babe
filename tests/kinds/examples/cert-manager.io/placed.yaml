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
            podTemplate:
              spec:
                affinity:
                  nodeAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution:
                      nodeSelectorTerms:
                        - matchExpressions:
                            - key: capacity
                              operator: NotIn
                              values:
                                - spot
                nodeSelector:
                  dedicated: platform
                tolerations:
                  - key: dedicated
                    operator: Equal
                    value: platform
