apiVersion: pgv2.percona.com/v2
kind: PerconaPGCluster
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
          gcs: {bucket: backups}
