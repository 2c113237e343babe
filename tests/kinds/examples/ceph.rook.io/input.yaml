apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: ceph, namespace: shop}
spec:
  mon: {count: 3}
  mgr: {count: 2}
  resources:
    mon: {requests: {memory: 1Gi}}
  placement:
    all:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: role, operator: In, values: [storage]}
      tolerations:
        - {key: storage, operator: Exists}
    mgr:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: disk, operator: In, values: [ssd]}
  storage:
    storageClassDeviceSets:
      - name: fast
        count: 6
        volumeClaimTemplates: []
        resources: {requests: {memory: 3Gi}}
---
apiVersion: ceph.rook.io/v1
kind: CephFilesystem
metadata: {name: shared, namespace: shop}
spec:
  metadataPool: {}
  dataPools: []
  metadataServer:
    activeCount: 2
    activeStandby: true
---
apiVersion: ceph.rook.io/v1
kind: CephObjectStore
metadata: {name: buckets, namespace: shop}
spec:
  gateway:
    port: 80
    instances: 2
