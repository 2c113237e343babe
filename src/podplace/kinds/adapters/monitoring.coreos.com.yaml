apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Prometheus
  source: prometheus-operator/prometheus-operator
  counts: >-
    `replicas` times `shards`. Requests are `resources`, the Thanos sidecar, the config reloader and
    `containers`.
spec:
  group: monitoring.coreos.com
  kinds: {Prometheus: spec}
  pods:
    - workload: StatefulSet/prometheus-{object}
      labels:
        app.kubernetes.io/name: prometheus
        app.kubernetes.io/instance: "{object}"
        prometheus: "{object}"
      labelsFrom: [podMetadata.labels]
      replicas: replicas
      count: {default: 1, times: shards, furtherWorkloads: "StatefulSet/prometheus-{object}-shard-{index}"}
      unchecked: [{what: the zone that the operator gives each shard, when: {shardingStrategy.mode: Topology}}]
      containers:
        - {name: prometheus, resources: resources}
        - {name: thanos-sidecar, resources: thanos.resources, when: {thanos: true}}
        - name: config-reloader # The operator's flags can change these.
          defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
      podFields:
        containers: containers
        initContainers: initContainers
        volumes: volumes
        priorityClassName: priorityClassName
        schedulerName: schedulerName
        hostNetwork: hostNetwork
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: monitoring.coreos.com
  kinds: {Alertmanager: spec}
  pods:
    - workload: StatefulSet/alertmanager-{object}
      labels:
        app.kubernetes.io/name: alertmanager
        app.kubernetes.io/instance: "{object}"
        alertmanager: "{object}"
      labelsFrom: [podMetadata.labels]
      replicas: replicas
      count: {default: 1}
      containers:
        - {name: alertmanager, resources: resources, defaults: {requests: {memory: 200Mi}}, keepsDefaults: true}
        - name: config-reloader # The operator's flags can change these.
          defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
      podFields:
        containers: containers
        initContainers: initContainers
        volumes: volumes
        priorityClassName: priorityClassName
        schedulerName: schedulerName
        hostNetwork: hostNetwork
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: monitoring.coreos.com
  kinds: {ThanosRuler: spec}
  pods:
    - workload: StatefulSet/thanos-ruler-{object}
      labels:
        app.kubernetes.io/name: thanos-ruler
        app.kubernetes.io/instance: "{object}"
        thanos-ruler: "{object}"
      labelsFrom: [podMetadata.labels]
      replicas: replicas
      count: {default: 1}
      containers:
        - {name: thanos-ruler, resources: resources, defaults: {requests: {memory: 200Mi}}, keepsDefaults: true}
        - name: config-reloader # The operator's flags can change these.
          defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
      podFields:
        containers: containers
        initContainers: initContainers
        volumes: volumes
        priorityClassName: priorityClassName
        schedulerName: schedulerName
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: monitoring.coreos.com
  kinds: {PrometheusAgent: spec}
  pods:
    - &agent
      workload: StatefulSet/prom-agent-{object}
      unless: {mode: ^DaemonSet$}
      labels:
        app.kubernetes.io/name: prometheus-agent
        app.kubernetes.io/instance: "{object}"
      labelsFrom: [podMetadata.labels]
      replicas: replicas
      count: {default: 1, times: shards, furtherWorkloads: "StatefulSet/prom-agent-{object}-shard-{index}"}
      containers:
        - {name: prometheus, resources: resources}
        - name: config-reloader # The operator's flags can change these.
          defaults: {requests: {cpu: 10m, memory: 50Mi}, limits: {cpu: 10m, memory: 50Mi}}
      podFields:
        containers: containers
        initContainers: initContainers
        volumes: volumes
        priorityClassName: priorityClassName
        schedulerName: schedulerName
        hostNetwork: hostNetwork
    - <<: *agent
      unless: {}
      when: {mode: ^DaemonSet$}
      workload: DaemonSet/prom-agent-{object}
      daemonSet: true
      replicas: []
      count: {}
