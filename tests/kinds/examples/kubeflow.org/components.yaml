- PyTorchJob shop/train (pytorchReplicaSpecs.Master):
    pods: 1
    requests:
      pytorch: {cpu: 250m}
- PyTorchJob shop/train (pytorchReplicaSpecs.Worker):
    pods: 4
    requests:
      pytorch: {cpu: 250m}
