- Cluster shop/orders:
    pods: 3
    requests:
      postgres: {memory: 3Gi}
    unchecked: [the storage in spec.storage]
- Pooler shop/orders: {pods: 2}
