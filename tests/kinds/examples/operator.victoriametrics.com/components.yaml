- VMCluster shop/metrics (vmselect):
    pods: 2
    requests:
      vmselect: {cpu: 100m, memory: 500Mi}
- VMCluster shop/metrics (vmstorage):
    pods: 3
    requests:
      vmstorage: {memory: 3Gi, cpu: 250m}
- VMAgent shop/shards:
    pods: 6
    requests:
      vmagent: {cpu: 50m, memory: 200Mi}
      config-reloader: {cpu: 10m, memory: 25Mi}
- VMAgent shop/nodes:
    requests:
      vmagent: {cpu: 50m, memory: 200Mi}
      config-reloader: {cpu: 10m, memory: 25Mi}
- VLSingle shop/logs:
    pods: 1
    requests:
      vlsingle: {cpu: 150m, memory: 500Mi}
