apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Flink
  source: apache/flink-kubernetes-operator
  placement: >-
    Each manager's template is written in full, starting from the common `podTemplate`, because the
    operator merges their lists by position.
  counts: >-
    `replicas`, else for TaskManagers the job's `parallelism` over the slots. Requests are
    `resources`, else `resource`, else those in `flinkConfiguration`.
spec:
  group: flink.apache.org
  kinds: {FlinkDeployment: spec}
  pods:
    - &manager
      name: jobManager
      whenAny: {jobManager: true, flinkConfiguration: '^(?!.*jobmanager\W+replicas)'}
      template: "{name}.podTemplate"
      partial: true
      workload: Deployment/{object}
      labels: {app: "{object}", component: jobmanager}
      labelsFrom: [podTemplate.metadata.labels]
      startsFrom:
        nodeSelector: $.podTemplate.spec.nodeSelector
        tolerations: $.podTemplate.spec.tolerations
        affinity: $.podTemplate.spec.affinity
        topologySpreadConstraints: $.podTemplate.spec.topologySpreadConstraints
      patches: [nodeSelector, tolerations, affinity, topologySpreadConstraints]
      patchesByIndex: true
      formula: flink
      replicas: "{name}.replicas"
      count: {default: 1, zeroWhen: &suspended [{job.state: ^suspended$}]}
      podFields:
        containers: podTemplate.spec.containers
        initContainers: podTemplate.spec.initContainers
        volumes: podTemplate.spec.volumes
        priorityClassName: ["{name}.podTemplate.spec.priorityClassName", podTemplate.spec.priorityClassName]
        schedulerName: ["{name}.podTemplate.spec.schedulerName", podTemplate.spec.schedulerName]
    - <<: *manager
      name: taskManager
      whenAny: {}
      workload: null
      labels: {app: "{object}", component: taskmanager}
      count: {zeroWhen: *suspended}
    - <<: *manager
      whenAny: {}
      when: {jobManager: false, flinkConfiguration: jobmanager\W+replicas}
      replicas: flinkConfiguration[kubernetes.jobmanager.replicas]
      unreachable: a new `jobManager` section would replace the replicas in `flinkConfiguration`
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: flink.apache.org
  kinds: {FlinkSessionJob: spec, FlinkStateSnapshot: spec}
  pods: []
