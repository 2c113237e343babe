- FlinkDeployment shop/clicks (jobManager):
    pods: 1
    requests:
      flink-main-container: {cpu: '0.5', memory: 2048Mi}
- FlinkDeployment shop/clicks (taskManager):
    pods: 3
    requests:
      flink-main-container: {cpu: '2', memory: 4Gi}
