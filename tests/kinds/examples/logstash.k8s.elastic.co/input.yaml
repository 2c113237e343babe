apiVersion: logstash.k8s.elastic.co/v1alpha1
kind: Logstash
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  count: 2
