apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: serving.knative.dev
  kinds: {Service: spec, Configuration: spec}
  pods:
    - template: template
      unreachable: >-
        Knative refuses placement fields unless its kubernetes.podspec-* feature flags are on
        (if they are, say so with an adapter of your own)
