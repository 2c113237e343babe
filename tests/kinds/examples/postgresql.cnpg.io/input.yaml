apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: shop}
spec:
  instances: 3
  storage: {size: 1Gi}
  resources: {requests: {memory: 3Gi}}
---
apiVersion: postgresql.cnpg.io/v1
kind: Pooler
metadata: {name: orders, namespace: shop}
spec:
  cluster: {name: orders}
  pgbouncer: {}
  instances: 2
