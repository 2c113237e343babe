apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata: {name: awx, namespace: shop}
spec:
  replicas: 2
