apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: clicks, namespace: shop}
spec:
  flinkVersion: v1_20
  flinkConfiguration:
    taskmanager.numberOfTaskSlots: "2"
  job: {jarURI: "local:///job.jar", parallelism: 5}
  podTemplate:
    spec:
      nodeSelector: {disk: ssd}
      tolerations:
        - {key: streams, operator: Exists}
  jobManager:
    resource: {cpu: 0.5, memory: 2048m}
    podTemplate:
      spec:
        nodeSelector:
          disk: ssd
          dedicated: platform
        tolerations:
          - key: streams
            operator: Exists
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
                app: clicks
                component: jobmanager
            nodeTaintsPolicy: Honor
  taskManager:
    resource: {cpu: 2, memory: 4g}
    podTemplate:
      spec:
        nodeSelector:
          disk: ssd
          dedicated: platform
        tolerations:
          - key: streams
            operator: Exists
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
                app: clicks
                component: taskmanager
            nodeTaintsPolicy: Honor
