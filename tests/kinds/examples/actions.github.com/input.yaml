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
