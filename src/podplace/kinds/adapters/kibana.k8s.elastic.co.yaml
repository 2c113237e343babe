apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  counts: >-
    `count`. Requests are `resources`, else the template's, else the operator's default.
spec:
  group: kibana.k8s.elastic.co
  kinds: {Kibana: spec}
  pods:
    - template: podTemplate
      partial: true
      workload: Deployment/{object}-kb
      labels: {kibana.k8s.elastic.co/name: "{object}"}
      replicas: count
      count: {default: 0}
      containers:
        - name: kibana
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
