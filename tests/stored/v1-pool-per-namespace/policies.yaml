apiVersion: podplace.dev/v1
kind: ClusterPlacementPolicy
metadata: {name: teams}
spec:
  poolPerNamespace: {key: dedicated, fromLabel: team}
  presets: [linux]
  overrides:
    - match: {namespaces: [lab]}
      poolPerNamespace: {key: example.com/lab}
    - match: {names: [edge]}
      poolPerNamespace: null
      pool: dedicated=edge
