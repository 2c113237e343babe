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
