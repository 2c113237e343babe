apiVersion: acid.zalan.do/v1
kind: postgresql
metadata: {name: orders, namespace: shop}
spec:
  teamId: shop
  numberOfInstances: 2
  postgresql: {version: "17"}
  volume: {size: 1Gi}
  resources: {requests: {memory: 3Gi}}
  enableConnectionPooler: true
  enableLogicalBackup: true
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: disk, operator: In, values: [ssd]}
