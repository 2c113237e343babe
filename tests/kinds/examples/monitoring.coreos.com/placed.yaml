apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, namespace: shop}
spec:
  replicas: 2
  shards: 2
  resources: {requests: {memory: 3Gi}}
  nodeSelector:
    dedicated: platform
  tolerations:
  - key: dedicated
    operator: Equal
    value: platform
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: NotIn
            values:
            - spot
  topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        app.kubernetes.io/instance: main
        app.kubernetes.io/name: prometheus
        prometheus: main
    nodeTaintsPolicy: Honor
