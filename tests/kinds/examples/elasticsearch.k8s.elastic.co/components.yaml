- Elasticsearch shop/search (nodes masters):
    pods: 3
    requests:
      elasticsearch: {memory: 2Gi}
- Elasticsearch shop/search (nodes data):
    pods: 2
    requests:
      elasticsearch: {memory: 8Gi}
