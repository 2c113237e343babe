apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: KEDA
  source: kedacore/keda
  counts: >-
    `minReplicaCount` Jobs, each of `parallelism` pods but no more than `completions`, with the
    template's requests.
spec:
  group: keda.sh
  kinds: {ScaledJob: spec}
  pods:
    - at: jobTargetRef
      template: template
      labels: {scaledjob.keda.sh/name: "{object}"}
      replicas: $.minReplicaCount # The Jobs that run with no event waiting.
      count: {default: 0, atMost: $.maxReplicaCount, times: parallelism, timesAtMost: completions}
