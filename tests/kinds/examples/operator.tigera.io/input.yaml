apiVersion: operator.tigera.io/v1
kind: Installation
metadata: {name: default, namespace: shop}
spec:
  variant: Calico
---
apiVersion: operator.tigera.io/v1
kind: APIServer
metadata: {name: default, namespace: shop}
spec:
  apiServerDeployment:
    spec:
      template:
        spec:
          tolerations:
            - {key: api, operator: Exists}
