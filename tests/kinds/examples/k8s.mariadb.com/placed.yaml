apiVersion: k8s.mariadb.com/v1alpha1
kind: MariaDB
metadata: {name: orders, namespace: shop}
spec:
  replicas: 3
  galera: {enabled: true}
  resources: {requests: {memory: 3Gi}}
  affinity:
    antiAffinityEnabled: true
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: NotIn
            values:
            - spot
  metrics:
    enabled: true
    exporter:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: capacity
                operator: NotIn
                values:
                - spot
      nodeSelector:
        dedicated: platform
      tolerations:
      - key: dedicated
        operator: Equal
        value: platform
  nodeSelector:
    dedicated: platform
  tolerations:
  - key: dedicated
    operator: Equal
    value: platform
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/instance: orders
        app.kubernetes.io/name: mariadb
    nodeTaintsPolicy: Honor
---
apiVersion: k8s.mariadb.com/v1alpha1
kind: Backup
metadata: {name: nightly, namespace: shop}
spec:
  mariaDbRef: {name: orders}
  schedule: {cron: "0 3 * * *"}
  storage: {volume: {emptyDir: {}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: NotIn
            values:
            - spot
  nodeSelector:
    dedicated: platform
  tolerations:
  - key: dedicated
    operator: Equal
    value: platform
