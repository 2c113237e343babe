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
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: agent, namespace: shop}
spec:
  config: {receivers: {}, exporters: {}, service: {pipelines: {}}}
  mode: daemonset
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: injected, namespace: shop}
spec:
  config: {receivers: {}, exporters: {}, service: {pipelines: {}}}
  mode: sidecar
