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
        tolerations:
          - key: dedicated
            operator: Equal
            value: platform
---
apiVersion: beat.k8s.elastic.co/v1beta1
kind: Beat
metadata: {name: uptime, namespace: shop}
spec:
  type: heartbeat
  version: 8.15.0
  deployment:
    replicas: 2
    podTemplate:
      spec:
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
              beat.k8s.elastic.co/name: uptime
          nodeTaintsPolicy: Honor
