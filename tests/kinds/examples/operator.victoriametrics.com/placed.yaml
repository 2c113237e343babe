apiVersion: operator.victoriametrics.com/v1beta1
kind: VMCluster
metadata: {name: metrics, namespace: shop}
spec:
  retentionPeriod: "1"
  vmstorage:
    replicaCount: 3
    resources: {limits: {memory: 3Gi}}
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
          app.kubernetes.io/instance: metrics
          app.kubernetes.io/name: vmstorage
      nodeTaintsPolicy: Honor
  vmselect:
    replicaCount: 2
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
          app.kubernetes.io/instance: metrics
          app.kubernetes.io/name: vmselect
      nodeTaintsPolicy: Honor
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: shards, namespace: shop}
spec:
  remoteWrite: []
  replicaCount: 2
  shardCount: 3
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
        app.kubernetes.io/instance: shards
        app.kubernetes.io/name: vmagent
    nodeTaintsPolicy: Honor
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: nodes, namespace: shop}
spec:
  remoteWrite: []
  daemonSetMode: true
  tolerations:
  - key: dedicated
    operator: Equal
    value: platform
---
apiVersion: operator.victoriametrics.com/v1
kind: VLSingle
metadata: {name: logs, namespace: shop}
spec:
  retentionPeriod: "1"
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
        app.kubernetes.io/instance: logs
        app.kubernetes.io/name: vlsingle
    nodeTaintsPolicy: Honor
