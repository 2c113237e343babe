- RabbitmqCluster shop/plain:
    pods: 3
    requests:
      rabbitmq: {cpu: '1', memory: 2Gi}
- RabbitmqCluster shop/patched:
    pods: 1
    requests:
      rabbitmq: {cpu: '1', memory: 3Gi}
