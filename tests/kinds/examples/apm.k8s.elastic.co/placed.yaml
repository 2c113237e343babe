apiVersion: apm.k8s.elastic.co/v1
kind: ApmServer
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  count: 2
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
            apm.k8s.elastic.co/name: search
        nodeTaintsPolicy: Honor
