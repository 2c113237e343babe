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
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: capacity
                    operator: NotIn
                    values:
                      - spot
                  - key: dedicated
                    operator: In
                    values:
                      - platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
  proxy:
    pgBouncer:
      replicas: 2
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: capacity
                    operator: NotIn
                    values:
                      - spot
                  - key: dedicated
                    operator: In
                    values:
                      - platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
  backups:
    pgbackrest:
      repos:
        - name: repo1
          gcs: {bucket: backups}
      repoHost:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
                    - key: dedicated
                      operator: In
                      values:
                        - platform
        tolerations:
          - key: dedicated
            operator: Equal
            value: platform
      jobs:
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
                    - key: dedicated
                      operator: In
                      values:
                        - platform
        tolerations:
          - key: dedicated
            operator: Equal
            value: platform
