apiVersion: psmdb.percona.com/v1
kind: PerconaServerMongoDB
metadata: {name: orders, namespace: shop}
spec:
  image: mongo
  replsets:
    - name: rs0
      size: 4
      volumeSpec: {emptyDir: {}}
      resources: {requests: {memory: 3Gi}}
      affinity:
        antiAffinityTopologyKey: topology.kubernetes.io/zone
      arbiter:
        enabled: true
        size: 1
  sharding:
    enabled: true
    configsvrReplSet:
      size: 3
      volumeSpec: {emptyDir: {}}
    mongos:
      size: 2
