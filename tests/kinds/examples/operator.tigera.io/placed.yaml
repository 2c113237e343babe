apiVersion: operator.tigera.io/v1
kind: Installation
metadata: {name: default, namespace: shop}
spec:
  variant: Calico
  controlPlaneNodeSelector:
    dedicated: platform
  controlPlaneTolerations:
  - key: dedicated
    operator: Equal
    value: platform
  typhaDeployment:
    spec:
      template:
        spec:
          nodeSelector:
            dedicated: platform
          tolerations:
          - key: CriticalAddonsOnly
            operator: Exists
          - key: node-role.kubernetes.io/master
            operator: Exists
            effect: NoSchedule
          - key: node-role.kubernetes.io/control-plane
            operator: Exists
            effect: NoSchedule
          - key: node.kubernetes.io/not-ready
            operator: Exists
            effect: NoSchedule
          - key: node.kubernetes.io/network-unavailable
            operator: Exists
            effect: NoSchedule
          - key: node.cloudprovider.kubernetes.io/uninitialized
            operator: Exists
            effect: NoSchedule
          - key: dedicated
            operator: Equal
            value: platform
          affinity:
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 1
                podAffinityTerm:
                  labelSelector:
                    matchExpressions:
                    - key: k8s-app
                      operator: In
                      values:
                      - calico-typha
                  topologyKey: topology.kubernetes.io/zone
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
                k8s-app: calico-typha
            nodeTaintsPolicy: Honor
  calicoNodeDaemonSet:
    spec:
      template:
        spec:
          tolerations:
          - key: CriticalAddonsOnly
            operator: Exists
          - effect: NoSchedule
            operator: Exists
          - effect: NoExecute
            operator: Exists
          - key: dedicated
            operator: Equal
            value: platform
  csiNodeDriverDaemonSet:
    spec:
      template:
        spec:
          tolerations:
          - key: CriticalAddonsOnly
            operator: Exists
          - effect: NoSchedule
            operator: Exists
          - effect: NoExecute
            operator: Exists
          - key: dedicated
            operator: Equal
            value: platform
---
apiVersion: operator.tigera.io/v1
kind: APIServer
metadata: {name: default, namespace: shop}
spec:
  apiServerDeployment:
    spec:
      template:
        spec:
          tolerations:
            - {key: api, operator: Exists}
            - key: dedicated
              operator: Equal
              value: platform
