apiVersion: operator.victoriametrics.com/v1beta1
kind: VMCluster
metadata: {name: metrics, namespace: shop}
spec:
  retentionPeriod: "1"
  vmstorage:
    replicaCount: 3
    resources: {limits: {memory: 3Gi}}
  vmselect:
    replicaCount: 2
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: shards, namespace: shop}
spec:
  remoteWrite: []
  replicaCount: 2
  shardCount: 3
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: nodes, namespace: shop}
spec:
  remoteWrite: []
  daemonSetMode: true
---
apiVersion: operator.victoriametrics.com/v1
kind: VLSingle
metadata: {name: logs, namespace: shop}
spec:
  retentionPeriod: "1"
