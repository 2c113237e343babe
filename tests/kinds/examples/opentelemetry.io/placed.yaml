apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: gateway, namespace: shop}
spec:
  config: {receivers: {}, exporters: {}, service: {pipelines: {}}}
  mode: statefulset
  autoscaler: {minReplicas: 2, maxReplicas: 5}
  resources: {requests: {memory: 3Gi}}
  targetAllocator:
    enabled: true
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
          app.kubernetes.io/component: opentelemetry-targetallocator
          app.kubernetes.io/instance: shop.gateway
      nodeTaintsPolicy: Honor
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
        app.kubernetes.io/component: opentelemetry-collector
        app.kubernetes.io/instance: shop.gateway
    nodeTaintsPolicy: Honor
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: agent, namespace: shop}
spec:
  config: {receivers: {}, exporters: {}, service: {pipelines: {}}}
  mode: daemonset
  tolerations:
  - key: dedicated
    operator: Equal
    value: platform
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: injected, namespace: shop}
spec:
  config: {receivers: {}, exporters: {}, service: {pipelines: {}}}
  mode: sidecar
