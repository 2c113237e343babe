apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OpenShift
  source: openshift/openshift-controller-manager
  placement: >-
    It takes only a selector.
  counts: >-
    One pod with a ConfigChange or ImageChange trigger, else none. Requests are `resources`.
spec:
  group: build.openshift.io
  kinds: {BuildConfig: spec}
  pods:
    - unless: {strategy.jenkinsPipelineStrategy: true}
      fields: {nodeSelector: nodeSelector}
      count:
        default: 1
        zeroWhen: # Only these two triggers start a build on being applied.
          - {"triggers[type=ConfigChange]": false, "triggers[type=ImageChange]": false}
      containers: [{name: build, resources: resources}]
