- Agent shop/nodes:
    requests:
      agent: {cpu: 200m, memory: 400Mi}
- Agent shop/fleet:
    pods: 2
    requests:
      agent: {cpu: 200m, memory: 1Gi}
