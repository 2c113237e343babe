- postgresql shop/orders:
    pods: 2
    requests:
      postgres: {cpu: 100m, memory: 3Gi}
    unchecked: [the storage in spec.volume]
    warnings: [out-of-reach]
- postgresql shop/orders (pooler):
    pods: 2
    requests:
      connection-pooler: {cpu: 500m, memory: 100Mi}
    warnings: [spread-without-labels]
- postgresql shop/orders (logical backup):
    pods: 0
    unchecked: ['its pods, which were not read: the operator does not give it the cluster''s nodeAffinity']
    warnings: [spread-without-labels, out-of-reach]
