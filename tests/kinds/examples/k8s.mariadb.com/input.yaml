apiVersion: k8s.mariadb.com/v1alpha1
kind: MariaDB
metadata: {name: orders, namespace: shop}
spec:
  replicas: 3
  galera: {enabled: true}
  resources: {requests: {memory: 3Gi}}
  affinity:
    antiAffinityEnabled: true
  metrics:
    enabled: true
---
apiVersion: k8s.mariadb.com/v1alpha1
kind: Backup
metadata: {name: nightly, namespace: shop}
spec:
  mariaDbRef: {name: orders}
  schedule: {cron: "0 3 * * *"}
  storage: {volume: {emptyDir: {}}}
