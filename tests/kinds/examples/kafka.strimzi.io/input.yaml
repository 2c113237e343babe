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
