apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  counts: >-
    `count`. Requests are `resources`, else the template's, else the operator's default.
spec:
  group: logstash.k8s.elastic.co
  kinds: {Logstash: spec}
  pods:
    - template: podTemplate
      partial: true
      workload: StatefulSet/{object}-ls
      labels: {logstash.k8s.elastic.co/name: "{object}"}
      replicas: count
      count: {default: 0}
      containers:
        - name: logstash
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {cpu: "1", memory: 2Gi}, limits: {cpu: "2", memory: 2Gi}}
