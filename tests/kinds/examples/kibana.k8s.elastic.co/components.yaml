- Kibana shop/search:
    pods: 2
    requests:
      kibana: {memory: 2Gi}
