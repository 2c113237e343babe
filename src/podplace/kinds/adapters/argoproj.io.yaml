apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: argoproj.io
  kinds: {Rollout: spec}
  pods:
    - {template: template, replicas: replicas, unless: {workloadRef: true}}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: argoproj.io
  kinds: {Experiment: spec}
  pods:
    - {at: templates.*, template: template, replicas: replicas}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: argoproj.io
  kinds: {AnalysisTemplate: spec, ClusterAnalysisTemplate: spec, AnalysisRun: spec}
  pods:
    - {at: metrics.*, when: {provider.job: true}, template: provider.job.spec.template}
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
  pods:
    - fields: &fields {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      unless: {workflowTemplateRef: true}
      labelsFrom: [$.podMetadata.labels]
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
    - &defaults
      name: templateDefaults
      at: templateDefaults
      onlyIfSet: true
      labelsFrom: [$.podMetadata.labels, $.templateDefaults.metadata.labels]
      fields: *fields
      inherits: {nodeSelector: $.nodeSelector, tolerations: $.tolerations, affinity: $.affinity}
    - &template
      <<: *defaults
      name: template
      at: templates.*
      labelsFrom: [$.podMetadata.labels, $.templateDefaults.metadata.labels, metadata.labels]
    - {<<: *template, name: inline, at: templates.*.dag.tasks.*.inline}
    - {<<: *template, name: inline, at: templates.*.steps.*.*.inline}
    - &patch
      name: podSpecPatch
      when: {podSpecPatch: nodeSelector|tolerations|affinity}
      fields: {}
      unreachable: a podSpecPatch sets placement, and has the last word
    - {<<: *patch, at: templates.*}
    - name: resource
      at: templates.*
      when: {resource.manifest: \bcontainers\b}
      fields: {}
      unreachable: it creates a workload from a manifest inside a string
