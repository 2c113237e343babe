apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: train, namespace: shop}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - {name: main, image: app, resources: {requests: {cpu: 250m}}}
  workerGroupSpecs:
    - groupName: small
      replicas: 1
      minReplicas: 2
      maxReplicas: 5
      template:
        spec:
          containers:
            - {name: main, image: app, resources: {requests: {cpu: 250m}}}
