apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  counts: >-
    `count`. Requests are `resources`, else the template's, else the operator's default.
spec:
  group: enterprisesearch.k8s.elastic.co
  kinds: {EnterpriseSearch: spec}
  pods:
    - template: podTemplate
      partial: true
      workload: Deployment/{object}-ent
      labels: {enterprisesearch.k8s.elastic.co/name: "{object}"}
      replicas: count
      count: {default: 0}
      containers:
        - name: enterprise-search
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {memory: 4Gi}, limits: {memory: 4Gi}}
