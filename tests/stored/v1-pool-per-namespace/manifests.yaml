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
---
apiVersion: v1
kind: Pod
metadata: {name: edge, namespace: shop}
spec:
  containers: []
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: lab}
spec:
  containers: []
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: unlabelled}
spec:
  containers: []
