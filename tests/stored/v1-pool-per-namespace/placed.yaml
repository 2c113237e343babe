apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: "1e3"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: unlabelled}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  containers: []
  nodeSelector:
    dedicated: "1e3"
    kubernetes.io/os: linux
  tolerations:
  - key: dedicated
    operator: Equal
    value: "1e3"
---
apiVersion: v1
kind: Pod
metadata: {name: edge, namespace: shop}
spec:
  containers: []
  nodeSelector:
    dedicated: edge
    kubernetes.io/os: linux
  tolerations:
  - key: dedicated
    operator: Equal
    value: edge
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: lab}
spec:
  containers: []
  nodeSelector:
    example.com/lab: lab
    kubernetes.io/os: linux
  tolerations:
  - key: example.com/lab
    operator: Equal
    value: lab
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: unlabelled}
spec:
  containers: []
  nodeSelector:
    kubernetes.io/os: linux
