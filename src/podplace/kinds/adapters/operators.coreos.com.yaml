apiVersion: podplace.dev/v1
kind: PlacementAdapter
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
