apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Knative
  placement: >-
    See the [recipe](recipes/knative.md).
  counts: >-
    The larger of `min-scale` and `initial-scale`, and at least one. Requests are the template's and
    the queue proxy's.
spec:
  group: serving.knative.dev
  kinds: {Service: spec, Configuration: spec}
  pods:
    - template: template
      count:
        default: 1 # A new revision starts with one pod, even if it then scales to zero.
        atLeast:
          - template.metadata.annotations[autoscaling.knative.dev/min-scale]
          - template.metadata.annotations[autoscaling.knative.dev/minScale]
          - template.metadata.annotations[autoscaling.knative.dev/initial-scale]
          - template.metadata.annotations[autoscaling.knative.dev/initialScale]
      containers: [{name: queue-proxy, defaults: {requests: {cpu: 25m}}}]
      unreachable: >-
        Knative refuses placement fields unless its kubernetes.podspec-* feature flags are on
        (if they are, say so with an adapter of your own)
