apiVersion: beat.k8s.elastic.co/v1beta1
kind: Beat
metadata: {name: logs, namespace: shop}
spec:
  type: filebeat
  version: 8.15.0
  daemonSet:
    podTemplate:
      spec:
        containers:
          - {name: filebeat, resources: {requests: {memory: 3Gi}}}
---
apiVersion: beat.k8s.elastic.co/v1beta1
kind: Beat
metadata: {name: uptime, namespace: shop}
spec:
  type: heartbeat
  version: 8.15.0
  deployment:
    replicas: 2
