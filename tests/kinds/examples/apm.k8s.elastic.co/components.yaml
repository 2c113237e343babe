- ApmServer shop/search:
    pods: 2
    requests:
      apm-server: {memory: 512Mi}
