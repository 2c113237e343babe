apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Zalando Postgres
  source: zalando/postgres-operator
  placement: >-
    A selector is written as affinity. Poolers share the database's placement, and the logical
    backup is out of reach. No spread is written, as older operators have no field for it.
  counts: >-
    `numberOfInstances` and `resources`, with the defaults of the operator's sample configuration.
spec:
  group: acid.zalan.do
  kinds: {postgresql: spec}
  pods:
    - workload: StatefulSet/{object}
      labels: {application: spilo, cluster-name: "{object}"}
      fields: &fields {nodeAffinity: nodeAffinity, tolerations: tolerations}
      note: tolerations here replace any `toleration` in the operator's own configuration
      replicas: numberOfInstances
      containers:
        - name: postgres
          resources: resources
          defaults: {requests: {cpu: 100m, memory: 100Mi}}
          keepsDefaults: true
      podFields:
        containers: sidecars
        initContainers: initContainers
        priorityClassName: podPriorityClassName
        schedulerName: schedulerName
      unchecked: [{what: its topologySpreadConstraints, when: {topologySpreadConstraints: true}}]
    - &pooler
      name: pooler
      whenAny: {enableConnectionPooler: true, connectionPooler: true}
      unless: {enableConnectionPooler: ^false$}
      checkOnly: true
      workload: Deployment/{object}-{name}
      fields: *fields
      replicas: connectionPooler.numberOfInstances
      count: {default: 2}
      containers:
        - name: connection-pooler
          resources: connectionPooler.resources
          defaults: {requests: {cpu: 500m, memory: 100Mi}}
          keepsDefaults: true
    - {<<: *pooler, name: pooler-repl, whenAny: {enableReplicaConnectionPooler: true}, unless: {}}
    - name: logical backup
      when: {enableLogicalBackup: true}
      workload: CronJob/logical-backup-{object}
      fields: {}
      count: {default: 0}
      unreachable: the operator does not give it the cluster's nodeAffinity
