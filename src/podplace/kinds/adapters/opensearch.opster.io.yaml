apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: opensearch.opster.io
  kinds: {OpenSearchCluster: spec}
  pods:
    - &pool
      name: pool
      at: nodePools.*
      replicas: replicas
      labelsFrom: [labels]
      labels: {opensearch.org/opensearch-cluster: "{object}"}
      defaults: # Any affinity replaces this one of the operator's.
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  labelSelector: {matchLabels: "{labels}"}
                  topologyKey: kubernetes.io/hostname
    - {<<: *pool, name: dashboards, at: dashboards, when: {enable: true}}
    - <<: *pool
      name: bootstrap
      at: ""
      under: bootstrap
      labelsFrom: [bootstrap.labels]
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
    - name: security Job
      at: security.config
      fields: {}
      unreachable: its placement fields exist only in the group opensearch.org
