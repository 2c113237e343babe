apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: train, namespace: shop}
spec:
  pytorchReplicaSpecs:
    Master:
      template:
        spec:
          containers:
            - {name: pytorch, image: app, resources: {requests: {cpu: 250m}}}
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
                  training.kubeflow.org/job-name: train
              nodeTaintsPolicy: Honor
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - {name: pytorch, image: app, resources: {requests: {cpu: 250m}}}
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
                  training.kubeflow.org/job-name: train
              nodeTaintsPolicy: Honor
