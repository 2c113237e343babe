apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: report, namespace: shop}
spec:
  type: Scala
  sparkVersion: 3.5.0
  mainApplicationFile: local:///job.jar
  driver:
    memory: 1g
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: capacity
              operator: NotIn
              values:
              - spot
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  executor:
    instances: 3
    memory: 4g
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: capacity
              operator: NotIn
              values:
              - spot
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  nodeSelector:
    dedicated: platform
