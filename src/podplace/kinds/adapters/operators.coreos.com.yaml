apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OLM
  source: operator-framework/operator-lifecycle-manager
  placement: >-
    A Subscription's selector replaces the operator's own. A CatalogSource's pod keeps its Linux
    selector. The Jobs that unpack bundles take no placement from either.
  counts: >-
    A ClusterServiceVersion's Deployments, and one pod for a CatalogSource with its `memoryTarget`.
    A Subscription's pods are described by its bundle, which is not read.
spec:
  group: operators.coreos.com
  kinds: {Subscription: spec}
  pods:
    - under: config
      fields:
        nodeSelector: nodeSelector
        tolerations: tolerations
        nodeAffinity: affinity.nodeAffinity
        podAffinity: affinity.podAffinity
        podAntiAffinity: affinity.podAntiAffinity
      note: OLM puts a nodeSelector, and each part of an affinity, in place of the operator's own
      containers: [{name: operator, resources: config.resources}]
      podFields: {volumes: config.volumes}
      unchecked: [{what: "the operator's own containers and placement, which are in its bundle"}]
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operators.coreos.com
  kinds: {ClusterServiceVersion: spec}
  pods:
    - at: install.spec.deployments.*
      template: spec.template
      workload: Deployment/{item}
      replicas: spec.replicas
      count: {default: 1}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operators.coreos.com
  kinds: {CatalogSource: spec}
  pods:
    - whenAny: {image: true, sourceType: ^(internal|configmap)$} # One with only an address has no pod.
      under: grpcPodConfig
      labels: {olm.catalogSource: "{object}"}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      defaults: {nodeSelector: {kubernetes.io/os: linux}}
      count: {default: 1}
      containers:
        - name: registry-server
          defaults: {requests: {cpu: 10m, memory: 50Mi}}
          requests: {memory: grpcPodConfig.memoryTarget}
      podFields: {priorityClassName: grpcPodConfig.priorityClassName}
