- Prometheus shop/main:
    pods: 4
    requests:
      prometheus: {memory: 3Gi}
      config-reloader: {cpu: 10m, memory: 50Mi}
