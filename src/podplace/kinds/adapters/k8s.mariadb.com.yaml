apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: MariaDB
  source: mariadb-operator/mariadb-operator
  placement: >-
    No pod affinity, and a term of anti-affinity keeps only its selector and key. The anti-affinity
    of `antiAffinityEnabled` is kept. A PhysicalBackup takes only tolerations, and runs beside its
    database.
  counts: >-
    `replicas` and `resources`. A Job counts as one pod, or none if it has a `schedule`.
spec:
  group: k8s.mariadb.com
  kinds: {MariaDB: spec, MaxScale: spec}
  pods:
    - &server
      when: {$$.kind: MariaDB}
      workload: StatefulSet/{object}
      labels: {app.kubernetes.io/name: mariadb, app.kubernetes.io/instance: "{object}"}
      labelsFrom: [$.inheritMetadata.labels, podMetadata.labels]
      fields:
        <<: &fields
          nodeSelector: nodeSelector
          tolerations: tolerations
          nodeAffinity: affinity.nodeAffinity
          podAntiAffinity: affinity.podAntiAffinity
        topologySpreadConstraints: topologySpreadConstraints
      emptyIsSet: [podAntiAffinity]
      cases:
        - when: {affinity.antiAffinityEnabled: true}
          defaults:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchExpressions:
                      - {key: app.kubernetes.io/instance, operator: In, values: ["{object}", "{value:$.mariaDbRef.name}"]}
      replicas: replicas
      count: {default: 1}
      containers: [{name: main, resources: resources}]
      podFields:
        containers: sidecarContainers
        initContainers: initContainers
        volumes: volumes
        priorityClassName: priorityClassName
    - <<: *server
      when: {$$.kind: MaxScale}
      labels: {app.kubernetes.io/name: maxscale, app.kubernetes.io/instance: "{object}"}
    - &exporter
      <<: *server
      name: exporter
      when: {metrics.enabled: true}
      under: metrics.exporter
      workload: Deployment/{object}-metrics
      labels: {app.kubernetes.io/name: exporter}
      labelsFrom: [inheritMetadata.labels, metrics.exporter.podMetadata.labels]
      fields: *fields
      cases:
        - when: {metrics.exporter.affinity.antiAffinityEnabled: true}
          defaults:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchExpressions:
                      - {key: app.kubernetes.io/instance, operator: In, values: ["{object}", "{value:$.mariaDbRef.name}"]}
      replicas: []
      containers: [{name: exporter, resources: metrics.exporter.resources}]
      podFields: {priorityClassName: metrics.exporter.priorityClassName}
    - &restore
      name: restore
      at: bootstrapFrom
      under: restoreJob
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, nodeAffinity: affinity.nodeAffinity}
      inherits: {nodeSelector: $.nodeSelector, tolerations: $.tolerations}
      count: {default: 0}
      containers: [{name: restore, resources: restoreJob.resources}]
    - {<<: *restore, name: replica restore, at: replication.replica.bootstrapFrom, inherits: {}}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: k8s.mariadb.com
  kinds: {Backup: spec, Restore: spec, SqlJob: spec, PhysicalBackup: spec}
  pods:
    - &job
      unless: {$$.kind: Physical}
      labelsFrom: [inheritMetadata.labels, podMetadata.labels]
      fields:
        nodeSelector: nodeSelector
        tolerations: tolerations
        nodeAffinity: affinity.nodeAffinity
        podAntiAffinity: affinity.podAntiAffinity
      cases:
        - when: {affinity.antiAffinityEnabled: true}
          defaults:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchExpressions:
                      - {key: app.kubernetes.io/instance, operator: In, values: ["{value:mariaDbRef.name}"]}
      count: {default: 1, zeroWhen: [{schedule: true}]}
      containers: [{name: main, resources: resources}]
      podFields: {priorityClassName: priorityClassName}
    - &physical
      <<: *job
      unless: {}
      when: {$$.kind: Physical, podAffinity: ^false$}
      fields: {tolerations: tolerations}
    - <<: *physical # It runs on the node of the database's pod.
      when: {$$.kind: Physical, podAffinity: ^(true)?$}
      follows: [nodeSelector, nodeAffinity]
