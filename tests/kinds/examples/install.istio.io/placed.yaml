apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: plain, namespace: shop}
spec:
  profile: default
  components:
    pilot:
      k8s:
        affinity:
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
  values:
    pilot:
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: istiod
        nodeTaintsPolicy: Honor
      tolerations:
      - key: dedicated
        operator: Equal
        value: platform
    gateways:
      istio-ingressgateway:
        nodeSelector:
          dedicated: platform
        tolerations:
        - key: dedicated
          operator: Equal
          value: platform
---
apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: ambient, namespace: shop}
spec:
  profile: ambient
  components:
    pilot:
      k8s:
        hpaSpec: {minReplicas: 2, maxReplicas: 4}
        affinity:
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
    ingressGateways:
      - name: public
        enabled: true
        k8s:
          affinity:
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
            - key: mesh
              operator: Exists
            - key: dedicated
              operator: Equal
              value: platform
    egressGateways:
      - name: outbound
        enabled: true
        k8s:
          nodeSelector:
            dedicated: platform
          tolerations:
            - key: mesh
              operator: Exists
            - key: dedicated
              operator: Equal
              value: platform
    cni:
      k8s:
        tolerations:
          - effect: NoSchedule
            operator: Exists
          - key: CriticalAddonsOnly
            operator: Exists
          - effect: NoExecute
            operator: Exists
          - key: dedicated
            operator: Equal
            value: platform
    ztunnel:
      k8s:
        tolerations:
          - effect: NoSchedule
            operator: Exists
          - key: CriticalAddonsOnly
            operator: Exists
          - effect: NoExecute
            operator: Exists
          - key: dedicated
            operator: Equal
            value: platform
  values:
    global:
      defaultTolerations:
        - {key: mesh, operator: Exists}
    gateways:
      istio-egressgateway:
        nodeSelector: {egress: allowed}
    pilot:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: istiod
          nodeTaintsPolicy: Honor
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
