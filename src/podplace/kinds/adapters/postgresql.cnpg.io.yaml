apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: postgresql.cnpg.io
  kinds: {Cluster: spec}
  pods:
    - replicas: instances
      labels: {cnpg.io/cluster: "{object}"}
      labelsFrom: [inheritedMetadata.labels]
      fields:
        nodeSelector: affinity.nodeSelector
        tolerations: affinity.tolerations
        nodeAffinity: affinity.nodeAffinity
        podAffinity: affinity.additionalPodAffinity
        podAntiAffinity: affinity.additionalPodAntiAffinity
        topologySpreadConstraints: topologySpreadConstraints
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: postgresql.cnpg.io
  kinds: {Pooler: spec}
  pods:
    - template: template
      alongside: {containers: []} # The schema wants the field, and the operator fills it in.
      workload: Deployment/{object}
      replicas: instances
      labels: {cnpg.io/poolerName: "{object}"}
