apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: plain, namespace: shop}
spec:
  replicas: 3
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: patched, namespace: shop}
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: disk, operator: In, values: [ssd]}
  override:
    statefulSet:
      spec:
        template:
          spec:
            containers:
              - {name: rabbitmq, resources: {requests: {memory: 3Gi}}}
            tolerations:
              - {key: queue, operator: Exists}
