apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: apps.openshift.io
  kinds: {DeploymentConfig: spec}
  pods:
    - template: template
      workload: ReplicationController/{object}-1 # Each rollout makes the next number.
      replicas: replicas
      count: {default: 0} # Unlike a Deployment's.
