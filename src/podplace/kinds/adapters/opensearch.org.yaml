apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: OpenSearch
  source: opensearch-project/opensearch-k8s-operator
  placement: >-
    The operator's default anti-affinity is kept.
  counts: >-
    Each pool's `replicas`, and one bootstrap pod. Requests are `resources`, sidecars and init
    containers.
spec:
  group: opensearch.org
  kinds: {OpenSearchCluster: spec}
  pods:
    - &pool
      name: pool
      at: nodePools.*
      workload: StatefulSet/{object}-{item}
      replicas: replicas
      containers:
        - {name: opensearch, resources: resources}
        - {name: init, resources: $.initHelper.resources, init: true}
      podFields:
        containers: sidecarContainers
        initContainers: initContainers
        priorityClassName: priorityClassName
        hostNetwork: $.general.hostNetwork
      labelsFrom: [labels]
      labels:
        opensearch.org/opensearch-cluster: "{object}"
        opensearch.org/opensearch-nodepool: "{item}"
      emptyIsSet: [affinity]
      defaults: # Any affinity replaces this one of the operator's.
        affinity:
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  labelSelector: {matchLabels: {opensearch.org/opensearch-cluster: "{object}"}}
                  topologyKey: kubernetes.io/hostname
    - <<: *pool
      name: dashboards
      at: dashboards
      when: {enable: true}
      workload: Deployment/{object}-dashboards
      labels: {opensearch.cluster.dashboards: "{object}"}
      count: {default: 1}
      containers: [{name: dashboards, resources: resources}]
    - <<: *pool
      name: bootstrap
      at: ""
      under: bootstrap
      workload: null
      labels: {opensearch.org/opensearch-cluster: "{object}"}
      count: {default: 1} # It runs beside the pools while a new cluster forms.
      containers:
        - {name: opensearch, resources: bootstrap.resources}
        - {name: init, resources: initHelper.resources, init: true}
      podFields:
        initContainers: bootstrap.initContainers
        priorityClassName: bootstrap.priorityClassName
        hostNetwork: general.hostNetwork
      labelsFrom: [bootstrap.labels]
      fields: &fields {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
    - name: security Job
      at: security.config
      workload: Job/{object}-securityconfig-update
      count: {default: 1}
      containers: [{name: updater, resources: updateJob.resources}]
      podFields: {priorityClassName: updateJob.priorityClassName, hostNetwork: $.general.hostNetwork}
      under: updateJob
      labelsFrom: [updateJob.labels]
      fields: *fields
