- Beat shop/logs (daemonSet):
    requests:
      filebeat: {memory: 3Gi}
- Beat shop/uptime (deployment):
    pods: 2
    requests:
      heartbeat: {cpu: 100m, memory: 300Mi}
