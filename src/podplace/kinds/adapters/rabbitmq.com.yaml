apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: RabbitMQ
  source: rabbitmq/cluster-operator
  placement: >-
    A selector and spread go in `override.statefulSet`, with `containers: []`. The operator merges
    spread by its key, so a constraint on the zone replaces its own.
  counts: >-
    `replicas` and `resources`, under those in the override. The default is one CPU and 2Gi.
spec:
  group: rabbitmq.com
  kinds: {RabbitmqCluster: spec}
  pods:
    - under: override.statefulSet.spec.template.spec
      alongside: {containers: []} # The schema wants the field, and an empty patch changes nothing.
      workload: StatefulSet/{object}-server
      labels: {app.kubernetes.io/name: "{object}"}
      labelsFrom: [override.statefulSet.spec.template.metadata.labels]
      inherits: {tolerations: $.tolerations, affinity: $.affinity}
      startsFrom: {affinity: $.affinity}
      patches: [affinity]
      replicas: [override.statefulSet.spec.replicas, replicas]
      count: {default: 1}
      containers:
        - name: rabbitmq
          resources: resources
          defaults: {requests: {cpu: "1", memory: 2Gi}, limits: {cpu: "2", memory: 2Gi}}
      podFields:
        containers: override.statefulSet.spec.template.spec.containers
        initContainers: override.statefulSet.spec.template.spec.initContainers
        volumes: override.statefulSet.spec.template.spec.volumes
        priorityClassName: override.statefulSet.spec.template.spec.priorityClassName
        runtimeClassName: override.statefulSet.spec.template.spec.runtimeClassName
        schedulerName: override.statefulSet.spec.template.spec.schedulerName
        hostNetwork: override.statefulSet.spec.template.spec.hostNetwork
