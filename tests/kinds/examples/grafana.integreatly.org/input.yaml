apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata: {name: dashboards, namespace: shop}
spec:
  config: {log: {mode: console}}
---
apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata: {name: hosted, namespace: shop}
spec:
  external: {url: "https://grafana.example.com"}
