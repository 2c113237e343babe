apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  counts: >-
    `count`. Requests are `resources`, else the template's, else the operator's default.
spec:
  group: apm.k8s.elastic.co
  kinds: {ApmServer: spec}
  pods:
    - template: podTemplate
      partial: true
      workload: Deployment/{object}-apm-server
      labels: {apm.k8s.elastic.co/name: "{object}"}
      replicas: count
      count: {default: 0}
      containers:
        - name: apm-server
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {memory: 512Mi}, limits: {memory: 512Mi}}
