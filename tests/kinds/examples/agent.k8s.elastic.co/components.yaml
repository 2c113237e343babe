- Agent shop/nodes (daemonSet):
    requests:
      agent: {cpu: 200m, memory: 400Mi}
- Agent shop/fleet (deployment):
    pods: 2
    requests:
      agent: {cpu: 200m, memory: 1Gi}
