- ElasticMapsServer shop/search:
    pods: 2
    requests:
      maps: {memory: 200Mi}
