- OpenSearchCluster shop/search (pool data):
    pods: 3
    requests:
      opensearch: {memory: 3Gi}
    warnings: [spread-without-labels]
- OpenSearchCluster shop/search (dashboards): {pods: 1}
- OpenSearchCluster shop/search (bootstrap):
    pods: 1
    warnings: [spread-without-labels]
