apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operator.openshift.io
  kinds: {KubeDescheduler: spec}
  pods:
    - workload: Deployment/descheduler
      fields: {}
      unreachable: it has no placement fields
