- MariaDB shop/orders:
    pods: 3
    requests:
      main: {memory: 3Gi}
- MariaDB shop/orders (exporter):
    pods: 1
    warnings: [out-of-reach]
- Backup shop/nightly:
    pods: 0
    unchecked: [the storage in spec.storage]
    warnings: [spread-without-labels]
