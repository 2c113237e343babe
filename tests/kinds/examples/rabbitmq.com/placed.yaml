apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: plain, namespace: shop}
spec:
  replicas: 3
  override:
    statefulSet:
      spec:
        template:
          spec:
            containers: []
            nodeSelector:
              dedicated: platform
            topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: plain
              nodeTaintsPolicy: Honor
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
              - key: capacity
                operator: NotIn
                values:
                  - spot
  override:
    statefulSet:
      spec:
        template:
          spec:
            containers:
              - {name: rabbitmq, resources: {requests: {memory: 3Gi}}}
            tolerations:
              - {key: queue, operator: Exists}
              - key: dedicated
                operator: Equal
                value: platform
            nodeSelector:
              dedicated: platform
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: topology.kubernetes.io/zone
                whenUnsatisfiable: ScheduleAnyway
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: patched
                nodeTaintsPolicy: Honor
