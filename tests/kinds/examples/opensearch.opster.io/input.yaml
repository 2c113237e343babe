apiVersion: opensearch.opster.io/v1
kind: OpenSearchCluster
metadata: {name: search, namespace: shop}
spec:
  general: {serviceName: search, version: 2.19.0}
  nodePools:
    - component: data
      replicas: 3
      roles: [cluster_manager, data]
      resources: {requests: {memory: 3Gi}}
  dashboards:
    enable: true
    replicas: 1
    version: 2.19.0
