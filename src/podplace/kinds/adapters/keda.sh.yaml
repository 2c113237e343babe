apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: keda.sh
  kinds: {ScaledJob: spec}
  pods:
    - {at: jobTargetRef, template: template}
