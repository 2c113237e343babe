apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: ours, namespace: shop}
spec:
  sourceType: grpc
  image: index
  grpcPodConfig:
    memoryTarget: 120Mi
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
      kubernetes.io/os: linux
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata: {name: remote, namespace: shop}
spec:
  sourceType: grpc
  address: index.example.com:50051
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {name: queue, namespace: shop}
spec:
  name: queue
  source: ours
  sourceNamespace: shop
  config:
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
