apiVersion: opensearch.org/v1
kind: OpenSearchCluster
metadata: {name: search, namespace: shop}
spec:
  general: {serviceName: search, version: 2.19.0}
  nodePools:
    - component: data
      replicas: 3
      roles: [cluster_manager, data]
      resources: {requests: {memory: 3Gi}}
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                labelSelector:
                  matchLabels:
                    opensearch.org/opensearch-cluster: search
                topologyKey: kubernetes.io/hostname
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
              opensearch.org/opensearch-cluster: search
              opensearch.org/opensearch-nodepool: data
          nodeTaintsPolicy: Honor
  dashboards:
    enable: true
    replicas: 1
    version: 2.19.0
    nodeSelector:
      dedicated: platform
    tolerations:
      - key: dedicated
        operator: Equal
        value: platform
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              labelSelector:
                matchLabels:
                  opensearch.org/opensearch-cluster: search
              topologyKey: kubernetes.io/hostname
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
            opensearch.cluster.dashboards: search
        nodeTaintsPolicy: Honor
  bootstrap:
    affinity:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              labelSelector:
                matchLabels:
                  opensearch.org/opensearch-cluster: search
              topologyKey: kubernetes.io/hostname
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - key: capacity
                  operator: NotIn
                  values:
                    - spot
    nodeSelector:
      dedicated: platform
    tolerations:
      - key: dedicated
        operator: Equal
        value: platform
