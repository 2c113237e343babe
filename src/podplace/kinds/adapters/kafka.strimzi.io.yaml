apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: kafka.strimzi.io
  kinds: {Kafka: spec}
  pods:
    - &pod
      name: kafka
      at: kafka
      under: template.pod
      replicas: replicas
      labels: {strimzi.io/cluster: "{object}", strimzi.io/name: "{object}-{name}"}
      labelsFrom: [template.pod.metadata.labels]
      fields:
        affinity: affinity
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
    - {<<: *pod, name: zookeeper, at: zookeeper}
    - {<<: *pod, name: entity-operator, at: entityOperator, workload: "Deployment/{object}-{name}"}
    - {<<: *pod, name: cruise-control, at: cruiseControl, workload: "Deployment/{object}-{name}"}
    - {<<: *pod, name: kafka-exporter, at: kafkaExporter, workload: "Deployment/{object}-{name}"}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: kafka.strimzi.io
  kinds: {KafkaNodePool: spec}
  pods:
    # A pool with no template has the whole of its Kafka's, which a new one would hide.
    - when: {template: true}
      under: template.pod
      replicas: replicas
      labels: {strimzi.io/pool-name: "{object}"}
      labelsFrom: [template.pod.metadata.labels]
      fields:
        affinity: affinity
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: kafka.strimzi.io
  kinds: {KafkaConnect: spec, KafkaMirrorMaker2: spec, KafkaBridge: spec}
  pods:
    - under: template.pod
      replicas: replicas
      labels: {strimzi.io/cluster: "{object}"}
      labelsFrom: [template.pod.metadata.labels]
      fields: &fields
        affinity: affinity
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
    - name: build
      when: {build: true}
      under: template.buildPod
      labelsFrom: [template.buildPod.metadata.labels]
      fields: *fields
