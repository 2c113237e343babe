apiVersion: podplace.dev/v1
kind: PlacementAdapter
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
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: monitoring.coreos.com
  kinds: {PrometheusAgent: spec}
  pods:
    - &agent
      unless: {mode: ^DaemonSet$}
      labels:
        app.kubernetes.io/name: prometheus-agent
        app.kubernetes.io/instance: "{object}"
      labelsFrom: [podMetadata.labels]
      replicas: replicas
    - {<<: *agent, unless: {}, when: {mode: ^DaemonSet$}, daemonSet: true}
