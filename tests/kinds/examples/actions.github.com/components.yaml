- AutoscalingRunnerSet shop/builds (runner):
    pods: 2
    requests:
      runner: {cpu: 250m}
- AutoscalingRunnerSet shop/builds (listener): {pods: 1}
