apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata: {name: builds, namespace: shop}
spec:
  githubConfigUrl: https://git.example.com/shop
  githubConfigSecret: token
  minRunners: 2
  template:
    spec:
      containers:
        - {name: runner, image: app, resources: {requests: {cpu: 250m}}}
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: capacity
                    operator: NotIn
                    values:
                      - spot
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              actions.github.com/scale-set-name: builds
              app.kubernetes.io/component: runner
          nodeTaintsPolicy: Honor
  listenerTemplate:
    spec:
      containers:
        - name: listener
      terminationGracePeriodSeconds: 60
      nodeSelector:
        kubernetes.io/os: linux
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: capacity
                    operator: NotIn
                    values:
                      - spot
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              actions.github.com/scale-set-name: builds
              app.kubernetes.io/component: runner-scale-set-listener
          nodeTaintsPolicy: Honor
