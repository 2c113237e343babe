apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata: {name: dashboards, namespace: shop}
spec:
  config: {log: {mode: console}}
  deployment:
    spec:
      template:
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
                app: dashboards
            nodeTaintsPolicy: Honor
---
apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata: {name: hosted, namespace: shop}
spec:
  external: {url: "https://grafana.example.com"}
