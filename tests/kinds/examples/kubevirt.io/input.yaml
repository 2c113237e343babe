apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata: {name: kubevirt, namespace: shop}
spec:
  imagePullPolicy: IfNotPresent
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: legacy, namespace: shop}
spec:
  runStrategy: Always
  template:
    metadata: {labels: {app: legacy}}
    spec:
      domain:
        devices: {}
        memory: {guest: 4Gi}
