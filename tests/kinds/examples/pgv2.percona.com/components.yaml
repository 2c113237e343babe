- PerconaPGCluster shop/orders (instances main):
    pods: 2
    requests:
      database: {memory: 3Gi}
    unchecked: ['the storage in spec.instances[0].dataVolumeClaimSpec']
- PerconaPGCluster shop/orders (pgbouncer): {pods: 2}
- PerconaPGCluster shop/orders (repo-host): {pods: 0}
- PerconaPGCluster shop/orders (backup):
    pods: 0
    warnings: [out-of-reach]
