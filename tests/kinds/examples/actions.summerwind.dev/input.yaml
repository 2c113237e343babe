apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: builds, namespace: shop}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: builds}}
    spec:
      repository: shop/web
      labels: [large]
      resources: {requests: {memory: 3Gi}}
