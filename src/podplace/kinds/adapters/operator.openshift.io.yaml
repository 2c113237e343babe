apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operator.openshift.io
  kinds: {KubeDescheduler: spec}
  pods:
    - workload: Deployment/descheduler
      count: {default: 1}
      fields: {}
      unreachable: it has no placement fields
