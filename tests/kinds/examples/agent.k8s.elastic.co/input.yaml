apiVersion: agent.k8s.elastic.co/v1alpha1
kind: Agent
metadata: {name: nodes, namespace: shop}
spec:
  version: 8.15.0
  daemonSet: {}
---
apiVersion: agent.k8s.elastic.co/v1alpha1
kind: Agent
metadata: {name: fleet, namespace: shop}
spec:
  version: 8.15.0
  mode: fleet
  deployment:
    replicas: 2
