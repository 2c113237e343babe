- EnterpriseSearch shop/search:
    pods: 2
    requests:
      enterprise-search: {memory: 4Gi}
