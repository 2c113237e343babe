- PostgresCluster shop/orders (instances main):
    pods: 2
    requests:
      database: {memory: 3Gi}
    unchecked: ['the storage in spec.instances[0].dataVolumeClaimSpec']
- PostgresCluster shop/orders (pgbouncer): {pods: 2}
- PostgresCluster shop/orders (repo-host):
    pods: 1
    unchecked: ['the storage in spec.backups.pgbackrest.repos[0].volume']
- PostgresCluster shop/orders (backup):
    pods: 0
    warnings: [out-of-reach]
- PGAdmin shop/console:
    pods: 1
    unchecked: [the storage in spec.dataVolumeClaimSpec]
    warnings: [spread-without-labels]
