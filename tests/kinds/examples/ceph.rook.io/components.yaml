- CephCluster shop/ceph (mgr):
    pods: 2
    unchecked: [the storage in spec.storage]
- CephCluster shop/ceph (mon):
    pods: 3
    requests:
      daemon: {memory: 1Gi}
    unchecked: [the anti-affinity that the operator requires between monitors]
- CephCluster shop/ceph (devices fast):
    pods: 6
    requests:
      osd: {memory: 3Gi}
    unchecked: ['the affinity in `placement.all`, which OSDs must satisfy besides their own']
- CephFilesystem shop/shared: {pods: 4}
- CephObjectStore shop/buckets: {pods: 2}
