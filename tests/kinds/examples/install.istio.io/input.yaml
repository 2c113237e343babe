apiVersion: install.istio.io/v1alpha1
kind: IstioOperator
metadata: {name: plain, namespace: shop}
spec:
  profile: default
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
    ingressGateways:
      - name: public
        enabled: true
    egressGateways:
      - name: outbound
        enabled: true
  values:
    global:
      defaultTolerations:
        - {key: mesh, operator: Exists}
    gateways:
      istio-egressgateway:
        nodeSelector: {egress: allowed}
