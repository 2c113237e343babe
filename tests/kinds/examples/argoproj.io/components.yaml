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
- EventBus shop/default (jetstream):
    pods: 3
    warnings: [out-of-reach]
- Sensor shop/orders:
    pods: 1
    warnings: [out-of-reach]
- Sensor shop/orders (trigger ship):
    pods: 0
    warnings: [spread-without-labels]
- Sensor shop/orders (trigger report):
    pods: 0
    unchecked: ['its pods, which were not read: it creates an object at run time, which may make pods']
    warnings: [spread-without-labels, out-of-reach]
