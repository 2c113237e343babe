apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata: {name: torch, namespace: shop}
spec:
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                spec:
                  containers:
                    - {name: node, image: app, resources: {requests: {cpu: 250m}}}
---
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainJob
metadata: {name: train, namespace: shop}
spec:
  runtimeRef: {name: torch, kind: TrainingRuntime}
  trainer:
    numNodes: 4
    resourcesPerNode: {requests: {memory: 3Gi}}
