apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: plain, namespace: shop}
spec:
  concurrency: 2
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: nodes, namespace: shop}
spec:
  provider:
    type: Kubernetes
    kubernetes:
      envoyDaemonSet: {}
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyProxy
metadata: {name: merged, namespace: shop}
spec:
  mergeType: StrategicMerge
