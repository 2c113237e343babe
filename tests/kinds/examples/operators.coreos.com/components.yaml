- CatalogSource shop/ours:
    pods: 1
    requests:
      registry-server: {cpu: 10m, memory: 120Mi}
    warnings: [out-of-reach]
- Subscription shop/queue:
    unchecked: ['the operator''s own containers and placement, which are in its bundle', how many pods it makes]
    warnings: [spread-without-labels]
