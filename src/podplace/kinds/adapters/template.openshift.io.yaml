apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OpenShift
  placement: >-
    Always out of reach: place it after `oc process`.
spec:
  group: template.openshift.io
  kinds: {Template: ""}
  dormant: [Template]
  pods:
    - at: objects.*
      when: {kind: ^(Pod|Job|CronJob|BuildConfig|Deployment(Config)?|(Stateful|Daemon|Replica)Set|ReplicationController)$}
      fields: {}
      unreachable: it is inside a Template, so run `oc process` first
