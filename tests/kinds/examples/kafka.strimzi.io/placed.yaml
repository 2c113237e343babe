apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: bus, namespace: shop}
spec:
  kafka:
    listeners:
      - {name: plain, port: 9092, type: internal, tls: false}
    template:
      pod:
        priorityClassName: high
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
                    - key: dedicated
                      operator: In
                      values:
                        - platform
        tolerations:
          - key: dedicated
            operator: Equal
            value: platform
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels:
                strimzi.io/cluster: bus
                strimzi.io/name: bus-kafka
            nodeTaintsPolicy: Honor
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: follows, namespace: shop, labels: {strimzi.io/cluster: bus}}
spec:
  replicas: 3
  roles: [broker]
  storage: {type: ephemeral}
  resources: {requests: {memory: 3Gi}}
  template:
    podSet: {metadata: {labels: {team: shop}}}
---
apiVersion: kafka.strimzi.io/v1
kind: KafkaNodePool
metadata: {name: own, namespace: shop, labels: {strimzi.io/cluster: bus}}
spec:
  replicas: 3
  roles: [broker]
  storage: {type: ephemeral}
  template:
    pod:
      priorityClassName: low
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: capacity
                operator: NotIn
                values:
                - spot
              - key: dedicated
                operator: In
                values:
                - platform
      tolerations:
      - key: dedicated
        operator: Equal
        value: platform
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            strimzi.io/cluster: bus
            strimzi.io/name: bus-kafka
            strimzi.io/pool-name: own
        nodeTaintsPolicy: Honor
