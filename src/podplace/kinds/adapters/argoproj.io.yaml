apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Argo Rollouts
  source: argoproj/argo-rollouts
  placement: >-
    A Rollout with a `workloadRef` follows that Deployment.
  counts: >-
    `replicas` and the template's requests. A Rollout with a `workloadRef` is counted with that
    Deployment, whose own pods are left out if `scaleDown` removes them. An analysis template makes
    no pods.
spec:
  group: argoproj.io
  kinds: {Rollout: spec}
  pods:
    - {template: template, replicas: replicas, count: {default: 1}, unless: {workloadRef: true}}
    - when: {workloadRef: true}
      checkOnly: true
      borrows: true
      replicas: replicas
      count: {default: 1}
    - {at: workloadRef, when: {kind: ^Deployment$}, leader: "Deployment/{value:name}"}
    - {at: workloadRef, when: {kind: ^ReplicaSet$}, leader: "ReplicaSet/{value:name}"}
    - {at: workloadRef, when: {kind: ^PodTemplate$}, leader: "PodTemplate/{value:name}"}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: argoproj.io
  kinds: {Experiment: spec}
  pods:
    - {at: templates.*, template: template, replicas: replicas, count: {default: 1}}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: argoproj.io
  kinds: {AnalysisTemplate: spec, ClusterAnalysisTemplate: spec, AnalysisRun: spec}
  dormant: [AnalysisTemplate, ClusterAnalysisTemplate]
  pods:
    - at: metrics.*
      when: {provider.job: true}
      template: provider.job.spec.template
      replicas: provider.job.spec.parallelism
      count: {default: 1, atMost: provider.job.spec.completions}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Argo Workflows
  source: argoproj/argo-workflows
  placement: >-
    No spread. A template's field replaces that of the DAG or steps that call it, and that the
    workflow's. A manifest in a string, a `podSpecPatch` with placement, and the pods of `artifactGC`
    are out of reach. With a `workflowTemplateRef`, only fields that are already set are written:
    place that template too.
  counts: >-
    How many pods run at once is unknown. Requests are those of each template that sets any. A
    WorkflowTemplate makes no pods.
spec:
  group: argoproj.io
  kinds:
    Workflow: spec
    WorkflowTemplate: spec
    ClusterWorkflowTemplate: spec
    CronWorkflow: spec.workflowSpec
  dormant: [WorkflowTemplate, ClusterWorkflowTemplate]
  pods:
    - fields: &fields {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      unless: {workflowTemplateRef: true}
      labelsFrom: [$.podMetadata.labels]
      containers:
        - name: main
          resources: [$.templateDefaults.container.resources, $.templateDefaults.script.resources]
      podFields:
        priorityClassName: [$.templateDefaults.priorityClassName, $.podPriorityClassName]
        schedulerName: [$.templateDefaults.schedulerName, $.schedulerName]
        hostNetwork: $.hostNetwork
      unchecked:
        - &volumes {what: the volumes that its steps mount, when: {volumes: true}}
        - &resized {what: the requests in its podSpecPatch, when: {podSpecPatch: resources}}
    - when: {workflowTemplateRef: true}
      onlyIfSet: true
      borrows: true # What it does not set is the template's, which a field here would hide.
      labelsFrom: [$.podMetadata.labels]
      fields:
        nodeSelector: nodeSelector
        tolerations: tolerations
        nodeAffinity: affinity.nodeAffinity
        podAffinity: affinity.podAffinity
        podAntiAffinity: affinity.podAntiAffinity
      unchecked: [{what: "its steps, which are in the template that it refers to"}]
    - &reference
      at: workflowTemplateRef
      when: {clusterScope: false}
      leader: WorkflowTemplate/{value:name}
      labelsFrom: [$.podMetadata.labels]
    - &clusterReference
      <<: *reference
      when: {clusterScope: true}
      leader: ClusterWorkflowTemplate/{value:name}
    # A template in another object may have fields of its own, which hide this workflow's.
    - {<<: *reference, at: templates.*.dag.tasks.*.templateRef}
    - {<<: *reference, at: templates.*.steps.*.*.templateRef}
    - {<<: *clusterReference, at: templates.*.dag.tasks.*.templateRef}
    - {<<: *clusterReference, at: templates.*.steps.*.*.templateRef}
    - &defaults
      name: templateDefaults
      at: templateDefaults
      onlyIfSet: true
      labelsFrom: [$.podMetadata.labels, $.templateDefaults.metadata.labels]
      fields: *fields
      inherits: {nodeSelector: $.nodeSelector, tolerations: $.tolerations, affinity: $.affinity}
      count: {default: 0}
    - &template
      <<: *defaults
      name: template
      at: templates.*
      labelsFrom: [$.podMetadata.labels, $.templateDefaults.metadata.labels, metadata.labels]
      inherits:
        nodeSelector: [$.templateDefaults.nodeSelector, $caller, $.nodeSelector]
        tolerations: [$.templateDefaults.tolerations, $caller, $.tolerations]
        affinity: [$.templateDefaults.affinity, $caller, $.affinity]
      startsFrom: {nodeSelector: $.templateDefaults.nodeSelector, affinity: $.templateDefaults.affinity}
      patches: [nodeSelector, affinity]
      emptyIsSet: [affinity]
      count: {zeroWhen: [{dag: true}, {steps: true}]} # How many others run at once is unknown.
      containers:
        - name: main
          resources:
            - container.resources
            - script.resources
            - $.templateDefaults.container.resources
            - $.templateDefaults.script.resources
      podFields:
        containers: [containerSet.containers, sidecars]
        initContainers: initContainers
        priorityClassName: [priorityClassName, $.templateDefaults.priorityClassName, $.podPriorityClassName]
        schedulerName: [schedulerName, $.templateDefaults.schedulerName, $.schedulerName]
        hostNetwork: $.hostNetwork
      unchecked: [*volumes, *resized]
    - {<<: *template, name: inline, at: templates.*.dag.tasks.*.inline}
    - {<<: *template, name: inline, at: templates.*.steps.*.*.inline}
    - &patch
      name: podSpecPatch
      when: {podSpecPatch: nodeSelector|tolerations|affinity}
      fields: {}
      unreachable: a podSpecPatch sets placement, and has the last word
      count: {default: 0}
    - {<<: *patch, at: templates.*}
    - name: artifact collection
      when: {$: '"artifactGC": \{[^}]*"strategy": "OnWorkflow'}
      fields: {}
      unreachable: the pods that delete its artifacts get none of the workflow's placement
      count: {default: 0}
    - name: resource
      at: templates.*
      when: {resource.manifest: \bcontainers\b}
      fields: {}
      unreachable: it creates a workload from a manifest inside a string
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Argo Events
  source: argoproj/argo-events
  placement: >-
    No spread. A trigger's Deployment, StatefulSet or Job is placed where it stands. Whatever else a
    trigger creates, such as a Workflow, is out of reach.
  counts: >-
    `replicas`, and the requests of the main container. Triggers make no pods until an event comes.
spec:
  group: argoproj.io
  kinds: {Sensor: spec, EventSource: spec, EventBus: spec}
  pods:
    - &sensor
      when: {$$.kind: Sensor}
      under: template
      fields: &fields {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      labels: {sensor-name: "{object}"}
      labelsFrom: [template.metadata.labels]
      replicas: replicas
      count: {default: 1}
      containers: [{name: main, resources: template.container.resources}]
      podFields: {priorityClassName: template.priorityClassName, volumes: template.volumes}
    - {<<: *sensor, when: {$$.kind: EventSource}, labels: {eventsource-name: "{object}"}}
    - &bus
      name: jetstream
      at: jetstream
      when: {$$.kind: EventBus}
      workload: StatefulSet/eventbus-{object}-js
      fields: *fields
      labels: {owner-name: "{object}"}
      labelsFrom: [metadata.labels]
      replicas: replicas
      count: {default: 3}
      containers: [{name: main, resources: containerTemplate.resources}]
      podFields: {priorityClassName: priorityClassName}
    - {<<: *bus, name: nats, at: nats.native, workload: "StatefulSet/eventbus-{object}-stan"}
    - name: trigger
      at: triggers.*.template
      when: {k8s.source.resource.kind: ^(Deployment|StatefulSet|Job)$}
      template: k8s.source.resource.spec.template
      count: {default: 0}
    - name: trigger
      at: triggers.*.template
      whenAny: {k8s: true, argoWorkflow: true}
      unless: {k8s.source.resource.kind: ^(Deployment|StatefulSet|Job|ConfigMap|Secret)$}
      fields: {}
      unreachable: it creates an object at run time, which may make pods
      count: {default: 0}
