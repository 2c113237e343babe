- PerconaServerMongoDB shop/orders (replset rs0):
    pods: 4
    requests:
      main: {memory: 3Gi}
- PerconaServerMongoDB shop/orders (replsets[0].arbiter): {pods: 1}
- PerconaServerMongoDB shop/orders (cfg): {pods: 3}
- PerconaServerMongoDB shop/orders (mongos): {pods: 2}
