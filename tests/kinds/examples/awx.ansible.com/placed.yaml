apiVersion: awx.ansible.com/v1beta1
kind: AWX
metadata: {name: awx, namespace: shop}
spec:
  replicas: 2
  postgres_selector: |
    dedicated: platform
  postgres_tolerations: |
    - key: dedicated
      operator: Equal
      value: platform
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchExpressions:
          - key: capacity
            operator: NotIn
            values:
            - spot
  node_selector: |
    dedicated: platform
  tolerations: |
    - key: dedicated
      operator: Equal
      value: platform
  web_topology_spread_constraints: |
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: awx-web
      nodeTaintsPolicy: Honor
  task_topology_spread_constraints: |
    - maxSkew: 1
      topologyKey: topology.kubernetes.io/zone
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          app.kubernetes.io/name: awx-task
      nodeTaintsPolicy: Honor
