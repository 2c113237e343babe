- RunnerDeployment shop/builds:
    pods: 2
    requests:
      runner: {memory: 3Gi}
