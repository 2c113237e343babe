- Grafana shop/dashboards:
    pods: 1
    requests:
      grafana: {memory: 256Mi, cpu: 100m}
