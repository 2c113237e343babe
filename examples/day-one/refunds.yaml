# A new workload of the payments team, which says nothing about where it runs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: refunds
  namespace: payments
spec:
  replicas: 2
  selector:
    matchLabels: {app: refunds}
  template:
    metadata:
      labels: {app: refunds}
    spec:
      containers:
        - name: refunds
          image: example.com/refunds:1
          resources:
            requests: {cpu: "2", memory: 4Gi}
