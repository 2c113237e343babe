apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: keda.sh
  kinds: {ScaledJob: spec}
  pods:
    - at: jobTargetRef
      template: template
      replicas: $.minReplicaCount # The Jobs that run with no event waiting.
      count: {default: 0, atMost: $.maxReplicaCount, times: parallelism}
