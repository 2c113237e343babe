apiVersion: enterprisesearch.k8s.elastic.co/v1
kind: EnterpriseSearch
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  count: 2
