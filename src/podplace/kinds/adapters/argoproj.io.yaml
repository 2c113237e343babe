apiVersion: podplace.dev/v1
kind: PlacementAdapter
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
      count: {} # How many run at once depends on the steps and their inputs.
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
    - name: resource
      at: templates.*
      when: {resource.manifest: \bcontainers\b}
      fields: {}
      unreachable: it creates a workload from a manifest inside a string
