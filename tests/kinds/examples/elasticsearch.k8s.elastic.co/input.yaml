apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  nodeSets:
    - name: masters
      count: 3
    - name: data
      count: 2
      podTemplate:
        spec:
          affinity: {} # No anti-affinity, on purpose.
          containers:
            - {name: elasticsearch, resources: {requests: {memory: 8Gi}}}
