- KubeVirt shop/kubevirt (infra):
    pods: 2
    requests:
      virt-api: {cpu: 5m, memory: 500Mi}
    unchecked: ['the pods of virt-controller and the other Deployments, which are placed as these are']
    warnings: [spread-without-labels]
- KubeVirt shop/kubevirt (workloads):
    requests:
      virt-handler: {cpu: 10m, memory: 325Mi}
- VirtualMachine shop/legacy:
    pods: 1
    requests:
      compute: {memory: 4Gi}
    unchecked: ['the overhead, processors, devices, disks and node labels that KubeVirt adds to its pod']
