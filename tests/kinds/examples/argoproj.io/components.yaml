- Rollout shop/web:
    pods: 4
    requests:
      main: {cpu: 250m}
- Workflow shop/report:
    unchecked: [how many pods it makes]
    warnings: [spread-without-labels]
- Workflow shop/report (template all):
    pods: 0
    warnings: [spread-without-labels]
- Workflow shop/report (template sum):
    requests:
      main: {memory: 3Gi}
    unchecked: [how many pods it makes]
    warnings: [spread-without-labels]
