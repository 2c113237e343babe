- Beat shop/logs:
    requests:
      filebeat: {memory: 3Gi}
- Beat shop/uptime:
    pods: 2
    requests:
      heartbeat: {cpu: 100m, memory: 300Mi}
