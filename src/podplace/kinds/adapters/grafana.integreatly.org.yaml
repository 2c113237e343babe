apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Grafana
  source: grafana/grafana-operator
  placement: >-
    An `external` Grafana has no pods.
  counts: >-
    `deployment.spec.replicas`. Requests are the template's, over the operator's defaults.
spec:
  group: grafana.integreatly.org
  kinds: {Grafana: spec}
  pods:
    - unless: {external: true}
      template: deployment.spec.template
      partial: true
      workload: Deployment/{object}-deployment
      labels: {app: "{object}"}
      replicas: deployment.spec.replicas
      count: {default: 1}
      containers:
        - name: grafana
          resources: deployment.spec.template.spec.containers[name=grafana].resources
          defaults: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 1024Mi}}
          keepsDefaults: true
