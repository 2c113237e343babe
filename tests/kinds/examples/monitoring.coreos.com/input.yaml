apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, namespace: shop}
spec:
  replicas: 2
  shards: 2
  resources: {requests: {memory: 3Gi}}
