apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OpenShift
  placement: >-
    It is always out of reach: see the [recipe](recipes/descheduler.md).
spec:
  group: operator.openshift.io
  kinds: {KubeDescheduler: spec}
  pods:
    - workload: Deployment/descheduler
      count: {default: 1}
      fields: {}
      unreachable: it has no placement fields
    - name: soft tainter
      when: {profiles: KubeVirtRelieveAndMigrate}
      workload: Deployment/softtainer # So spelt by the operator.
      count: {default: 1}
      fields: {}
      unreachable: it has no placement fields
