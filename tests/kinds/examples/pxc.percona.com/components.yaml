- PerconaXtraDBCluster shop/orders (pxc):
    pods: 3
    requests:
      main: {memory: 3Gi}
- PerconaXtraDBCluster shop/orders (haproxy): {pods: 2}
- PerconaXtraDBCluster shop/orders (backup.storages.nightly): {pods: 0}
