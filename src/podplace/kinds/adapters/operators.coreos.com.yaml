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
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operators.coreos.com
  kinds: {ClusterServiceVersion: spec}
  pods:
    - {at: install.spec.deployments.*, template: spec.template, replicas: spec.replicas}
