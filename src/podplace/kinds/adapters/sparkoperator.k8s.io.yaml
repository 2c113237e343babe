apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: sparkoperator.k8s.io
  kinds: {SparkApplication: spec, ScheduledSparkApplication: spec.template}
  pods:
    - &role
      name: driver
      at: driver
      labelsFrom: [template.metadata.labels, labels]
      fields:
        nodeSelector: nodeSelector
        tolerations: tolerations
        affinity: [affinity, template.spec.affinity]
      inherits: {nodeSelector: $.nodeSelector}
      exclusive: [nodeSelector]
      adds: {nodeSelector: template.spec.nodeSelector, tolerations: template.spec.tolerations}
    - {<<: *role, name: executor, at: executor, replicas: instances}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: sparkoperator.k8s.io
  kinds: {SparkConnect: spec}
  pods:
    - {name: server, at: server, template: template}
    - {name: executor, at: executor, template: template, replicas: instances}
