apiVersion: maps.k8s.elastic.co/v1alpha1
kind: ElasticMapsServer
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  count: 2
