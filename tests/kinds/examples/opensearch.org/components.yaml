- OpenSearchCluster shop/search (pool data):
    pods: 3
    requests:
      opensearch: {memory: 3Gi}
- OpenSearchCluster shop/search (dashboards): {pods: 1}
- OpenSearchCluster shop/search (bootstrap):
    pods: 1
    warnings: [out-of-reach]
