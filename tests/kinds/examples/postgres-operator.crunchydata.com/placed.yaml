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
          volume:
            volumeClaimSpec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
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
---
apiVersion: postgres-operator.crunchydata.com/v1beta1
kind: PGAdmin
metadata: {name: console, namespace: shop}
spec:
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
