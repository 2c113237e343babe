apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PostgresCluster
metadata: {name: orders, namespace: shop}
spec:
  postgresVersion: 17
  instances:
    - name: main
      replicas: 2
      resources: {requests: {memory: 3Gi}}
      dataVolumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  proxy:
    pgBouncer:
      replicas: 2
  backups:
    pgbackrest:
      repos:
        - name: repo1
          volume:
            volumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PGAdmin
metadata: {name: console, namespace: shop}
spec:
  dataVolumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
