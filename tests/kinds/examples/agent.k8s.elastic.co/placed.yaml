apiVersion: agent.k8s.elastic.co/v1alpha1
kind: Agent
metadata: {name: nodes, namespace: shop}
spec:
  version: 8.15.0
  daemonSet:
    podTemplate:
      spec:
        tolerations:
        - key: dedicated
          operator: Equal
          value: platform
---
apiVersion: agent.k8s.elastic.co/v1alpha1
kind: Agent
metadata: {name: fleet, namespace: shop}
spec:
  version: 8.15.0
  mode: fleet
  deployment:
    replicas: 2
    podTemplate:
      spec:
        nodeSelector:
          dedicated: platform
        tolerations:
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
        topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              agent.k8s.elastic.co/name: fleet
          nodeTaintsPolicy: Honor
