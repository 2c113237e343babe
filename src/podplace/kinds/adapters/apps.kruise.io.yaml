apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OpenKruise
  source: openkruise/kruise
  placement: >-
    A DaemonSet and a BroadcastJob are treated as DaemonSets. A UnitedDeployment's template is
    placed, and each subset's own term narrows that further.
  counts: >-
    `replicas` and the template's requests.
spec:
  group: apps.kruise.io
  kinds: {CloneSet: spec, StatefulSet: spec}
  pods: [{template: template, replicas: replicas, count: {default: 1}}]
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: apps.kruise.io
  kinds: {DaemonSet: spec, BroadcastJob: spec}
  pods: [{template: template, daemonSet: true}]
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: apps.kruise.io
  kinds: {AdvancedCronJob: spec.template}
  pods:
    - {name: jobTemplate, at: jobTemplate.spec, template: template, replicas: parallelism, count: {default: 1}}
    - {name: broadcastJobTemplate, at: broadcastJobTemplate.spec, template: template, daemonSet: true}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: apps.kruise.io
  kinds: {UnitedDeployment: spec}
  pods:
    - &subsets
      name: deploymentTemplate
      at: template.deploymentTemplate.spec
      template: template
      replicas: $.replicas
      note: each subset's nodeSelectorTerm must hold as well
      unchecked: [{what: "the nodes, tolerations and share of the pods that each subset has"}]
    - {<<: *subsets, name: statefulSetTemplate, at: template.statefulSetTemplate.spec}
    - {<<: *subsets, name: advancedStatefulSetTemplate, at: template.advancedStatefulSetTemplate.spec}
    - {<<: *subsets, name: cloneSetTemplate, at: template.cloneSetTemplate.spec}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: apps.kruise.io
  # These change or read the pods of other workloads.
  kinds:
    SidecarSet: spec
    WorkloadSpread: spec
    EphemeralJob: spec
    ContainerRecreateRequest: spec
    ImagePullJob: spec
    ImageListPullJob: spec
  pods: []
