apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: search, namespace: shop}
spec:
  version: 8.15.0
  nodeSets:
    - name: masters
      count: 3
      podTemplate:
        spec:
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
                        elasticsearch.k8s.elastic.co/cluster-name: search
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
                  elasticsearch.k8s.elastic.co/cluster-name: search
                  elasticsearch.k8s.elastic.co/statefulset-name: search-es-masters
              nodeTaintsPolicy: Honor
    - name: data
      count: 2
      podTemplate:
        spec:
          affinity: # No anti-affinity, on purpose.
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions:
                      - key: capacity
                        operator: NotIn
                        values:
                          - spot
          containers:
            - {name: elasticsearch, resources: {requests: {memory: 8Gi}}}
          nodeSelector:
            dedicated: platform
          tolerations:
            - key: dedicated
              operator: Equal
              value: platform
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels:
                  elasticsearch.k8s.elastic.co/cluster-name: search
                  elasticsearch.k8s.elastic.co/statefulset-name: search-es-data
              nodeTaintsPolicy: Honor
