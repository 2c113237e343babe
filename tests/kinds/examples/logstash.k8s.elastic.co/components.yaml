- Logstash shop/search:
    pods: 2
    requests:
      logstash: {cpu: '1', memory: 2Gi}
