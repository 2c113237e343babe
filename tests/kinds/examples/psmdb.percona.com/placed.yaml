apiVersion: psmdb.percona.com/v1
kind: PerconaServerMongoDB
metadata: {name: orders, namespace: shop}
spec:
  image: mongo
  replsets:
    - name: rs0
      size: 4
      volumeSpec: {emptyDir: {}}
      resources: {requests: {memory: 3Gi}}
      affinity:
        antiAffinityTopologyKey: topology.kubernetes.io/zone
        advanced:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels:
                    app.kubernetes.io/component: mongod
                    app.kubernetes.io/instance: orders
                    app.kubernetes.io/name: percona-server-mongodb
                    app.kubernetes.io/replset: rs0
                topologyKey: topology.kubernetes.io/zone
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
      arbiter:
        enabled: true
        size: 1
        affinity:
          advanced:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - labelSelector:
                    matchLabels:
                      app.kubernetes.io/component: arbiter
                      app.kubernetes.io/instance: orders
                      app.kubernetes.io/name: percona-server-mongodb
                      app.kubernetes.io/replset: rs0
                  topologyKey: kubernetes.io/hostname
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - key: capacity
                        operator: NotIn
                        values:
                          - spot
        nodeSelector:
          dedicated: platform
        tolerations:
          - key: dedicated
            operator: Equal
            value: platform
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: ScheduleAnyway
            labelSelector:
              matchLabels:
                app.kubernetes.io/component: arbiter
                app.kubernetes.io/instance: orders
                app.kubernetes.io/name: percona-server-mongodb
                app.kubernetes.io/replset: rs0
            nodeTaintsPolicy: Honor
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: mongod
              app.kubernetes.io/instance: orders
              app.kubernetes.io/name: percona-server-mongodb
              app.kubernetes.io/replset: rs0
          nodeTaintsPolicy: Honor
  sharding:
    enabled: true
    configsvrReplSet:
      size: 3
      volumeSpec: {emptyDir: {}}
      affinity:
        advanced:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels:
                    app.kubernetes.io/component: cfg
                    app.kubernetes.io/instance: orders
                    app.kubernetes.io/name: percona-server-mongodb
                    app.kubernetes.io/replset: cfg
                topologyKey: kubernetes.io/hostname
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: cfg
              app.kubernetes.io/instance: orders
              app.kubernetes.io/name: percona-server-mongodb
              app.kubernetes.io/replset: cfg
          nodeTaintsPolicy: Honor
    mongos:
      size: 2
      affinity:
        advanced:
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              - labelSelector:
                  matchLabels:
                    app.kubernetes.io/component: mongos
                    app.kubernetes.io/instance: orders
                    app.kubernetes.io/name: percona-server-mongodb
                topologyKey: kubernetes.io/hostname
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
                - matchExpressions:
                    - key: capacity
                      operator: NotIn
                      values:
                        - spot
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: mongos
              app.kubernetes.io/instance: orders
              app.kubernetes.io/name: percona-server-mongodb
          nodeTaintsPolicy: Honor
