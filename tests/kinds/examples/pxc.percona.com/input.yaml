apiVersion: pxc.percona.com/v1
kind: PerconaXtraDBCluster
metadata: {name: orders, namespace: shop}
spec:
  pxc:
    size: 3
    resources: {requests: {memory: 3Gi}}
  haproxy:
    enabled: true
    size: 2
    affinity:
      antiAffinityTopologyKey: none
  proxysql: {enabled: false}
  backup:
    storages:
      nightly:
        type: s3
