apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: awx.ansible.com
  kinds: {AWX: spec}
  pods:
    - &web
      name: web
      workload: Deployment/{object}-{name}
      labels: {app.kubernetes.io/name: "{object}-{name}"}
      fields:
        nodeSelector: "{name}_node_selector"
        tolerations: "{name}_tolerations"
        topologySpreadConstraints: "{name}_topology_spread_constraints"
        affinity: "{name}_affinity"
      inherits:
        nodeSelector: node_selector
        tolerations: tolerations
        topologySpreadConstraints: topology_spread_constraints
        affinity: affinity
      asText: [nodeSelector, tolerations, topologySpreadConstraints]
    - {<<: *web, name: task} # The migration Job follows it.
    # A postgres_configuration_secret may describe a managed database too, so this always counts.
    - name: postgres
      workload: StatefulSet/{object}-postgres-15
      fields: {nodeSelector: postgres_selector, tolerations: postgres_tolerations}
      asText: [nodeSelector, tolerations]
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: awx.ansible.com
  kinds: {AWXMeshIngress: spec}
  pods:
    - workload: Deployment/{object}
      fields:
        nodeSelector: node_selector
        tolerations: tolerations
        topologySpreadConstraints: topology_spread_constraints
        affinity: affinity
      asText: [nodeSelector, tolerations, topologySpreadConstraints]
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: awx.ansible.com
  kinds: {AWXBackup: spec, AWXRestore: spec}
  pods:
    - fields: {nodeSelector: db_management_pod_node_selector}
      asText: [nodeSelector]
