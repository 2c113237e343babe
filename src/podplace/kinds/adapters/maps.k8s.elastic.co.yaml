apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  counts: >-
    `count`. Requests are `resources`, else the template's, else the operator's default.
spec:
  group: maps.k8s.elastic.co
  kinds: {ElasticMapsServer: spec}
  pods:
    - template: podTemplate
      partial: true
      workload: Deployment/{object}-ems
      labels: {maps.k8s.elastic.co/name: "{object}"}
      replicas: count
      count: {default: 0}
      containers:
        - name: maps
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {memory: 200Mi}, limits: {memory: 200Mi}}
