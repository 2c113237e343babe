apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  placement: >-
    The operator's default anti-affinity is kept, unless `affinity: {}` has switched it off.
  counts: >-
    Each node set's `count`. Requests are `resources`, else the template's, else 2Gi.
spec:
  group: elasticsearch.k8s.elastic.co
  kinds: {Elasticsearch: spec}
  pods:
    - name: nodes
      at: nodeSets.*
      template: podTemplate
      partial: true
      workload: StatefulSet/{object}-es-{item}
      labels:
        elasticsearch.k8s.elastic.co/cluster-name: "{object}"
        elasticsearch.k8s.elastic.co/statefulset-name: "{object}-es-{item}"
      emptyIsSet: [affinity]
      defaults:
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  labelSelector:
                    matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: "{object}"}
                  topologyKey: kubernetes.io/hostname
      replicas: count
      count: {default: 0}
      containers:
        - name: elasticsearch
          resources: [resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
      unchecked:
        - {what: the spread and affinity that the operator adds for `zoneAwareness`, when: {zoneAwareness: true}}
