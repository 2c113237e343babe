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
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - {name: pytorch, image: app, resources: {requests: {cpu: 250m}}}
