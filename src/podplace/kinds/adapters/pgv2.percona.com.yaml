apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Percona PostgreSQL
  source: percona/percona-postgresql-operator
  placement: >-
    A selector is written as affinity. The operator's own spread over hosts and zones is not written
    a second time. Jobs take no spread. A restore is placed only if `backups.pgbackrest.restore` is
    there.
  counts: >-
    Each section's `replicas` and `resources`, and no pods with `pause`.
spec:
  group: pgv2.percona.com
  kinds: {PerconaPGCluster: spec}
  pods:
    - &instances
      name: instances
      at: instances.*
      labels:
        postgres-operator.crunchydata.com/cluster: "{object}"
        postgres-operator.crunchydata.com/instance-set: "{value:name}"
        postgres-operator.crunchydata.com/data: postgres
      labelsFrom: [$.metadata.labels, metadata.labels]
      fields:
        affinity: affinity
        tolerations: tolerations
        topologySpreadConstraints: topologySpreadConstraints
      always: # A second constraint with one of these keys would make the pods invalid.
        topologySpreadConstraints:
          - &spread
            maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels: {postgres-operator.crunchydata.com/cluster: "{object}"}
              matchExpressions:
                - {key: postgres-operator.crunchydata.com/data, operator: In, values: [postgres, pgbackrest]}
          - {<<: *spread, topologyKey: topology.kubernetes.io/zone}
      replicas: replicas
      count: {default: 1, zeroWhen: [{$.pause: true}]}
      containers: [{name: database, resources: resources}]
      podFields: {containers: sidecars, priorityClassName: priorityClassName}
    - <<: *instances
      name: pgbouncer
      at: proxy.pgBouncer
      workload: Deployment/{object}-pgbouncer
      labels:
        postgres-operator.crunchydata.com/cluster: "{object}"
        postgres-operator.crunchydata.com/role: pgbouncer
      always:
        topologySpreadConstraints:
          - &proxies {<<: *spread, labelSelector: {matchLabels: "{labels}"}}
          - {<<: *proxies, topologyKey: topology.kubernetes.io/zone}
      containers: [{name: pgbouncer, resources: resources}]
    - <<: *instances
      name: repo-host
      at: backups.pgbackrest
      under: repoHost
      workload: StatefulSet/{object}-repo-host
      labels:
        postgres-operator.crunchydata.com/cluster: "{object}"
        postgres-operator.crunchydata.com/data: pgbackrest
      containers: [{name: pgbackrest, resources: repoHost.resources}]
      podFields: {priorityClassName: repoHost.priorityClassName}
      count: # Repositories in a cloud need no host.
        default: 1
        zeroWhen: [{$.pause: true}, {repos: '^(?!.*"volume")'}]
    - &job
      name: backup
      at: backups.pgbackrest
      under: jobs
      labels: {postgres-operator.crunchydata.com/cluster: "{object}"}
      fields: {affinity: affinity, tolerations: tolerations}
      count: {default: 0}
      containers: [{name: pgbackrest, resources: jobs.resources}]
      podFields: {priorityClassName: jobs.priorityClassName}
    - &restore
      <<: *job
      name: restore
      at: backups.pgbackrest.restore
      under: ""
      containers: [{name: pgbackrest-restore, resources: resources}]
      podFields: {priorityClassName: priorityClassName}
    - {<<: *restore, name: clone, at: dataSource.postgresCluster}
    - {<<: *restore, name: import, at: dataSource.pgbackrest}
    - {<<: *restore, name: logical, at: logicalReplicas.*, count: {default: 1}}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: pgv2.percona.com
  kinds: {PerconaPGUpgrade: spec}
  pods:
    - fields: {affinity: affinity, tolerations: tolerations}
      labelsFrom: [metadata.labels]
      count: {default: 1}
      containers: [{name: main, resources: resources}]
      podFields: {priorityClassName: priorityClassName}
