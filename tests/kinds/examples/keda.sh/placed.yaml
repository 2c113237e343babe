apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata: {name: mail, namespace: shop}
spec:
  minReplicaCount: 3
  triggers:
    - {type: cron, metadata: {}}
  jobTargetRef:
    parallelism: 4
    completions: 2
    template:
      spec:
        containers:
          - {name: main, image: app, resources: {requests: {cpu: 250m}}}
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
                scaledjob.keda.sh/name: mail
            nodeTaintsPolicy: Honor
