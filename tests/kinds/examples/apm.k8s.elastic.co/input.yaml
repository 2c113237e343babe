apiVersion: apm.k8s.elastic.co/v1
kind: ApmServer
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  count: 2
