- AutoscalingRunnerSet shop/builds (runner):
    pods: 2
    requests:
      runner: {cpu: 250m}
    warnings: [spread-without-labels]
- AutoscalingRunnerSet shop/builds (listener):
    pods: 1
    warnings: [spread-without-labels]
