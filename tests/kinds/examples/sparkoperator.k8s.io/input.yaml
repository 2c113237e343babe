apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: report, namespace: shop}
spec:
  type: Scala
  sparkVersion: 3.5.0
  mainApplicationFile: local:///job.jar
  driver:
    memory: 1g
  executor:
    instances: 3
    memory: 4g
