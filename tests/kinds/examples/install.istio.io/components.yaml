- IstioOperator shop/plain (pilot):
    pods: 1
    requests:
      discovery: {cpu: 500m, memory: 2048Mi}
- IstioOperator shop/plain (istio-ingressgateway):
    pods: 1
    requests:
      istio-proxy: {cpu: 100m, memory: 128Mi}
    warnings: [spread-without-labels, out-of-reach]
- IstioOperator shop/ambient (pilot):
    pods: 2
    requests:
      discovery: {cpu: 500m, memory: 2048Mi}
- IstioOperator shop/ambient (ingress public):
    pods: 1
    requests:
      istio-proxy: {cpu: 100m, memory: 128Mi}
    warnings: [spread-without-labels]
- IstioOperator shop/ambient (egress outbound):
    pods: 1
    requests:
      istio-proxy: {cpu: 100m, memory: 128Mi}
    warnings: [spread-without-labels, out-of-reach]
- IstioOperator shop/ambient (cni):
    requests:
      install-cni: {cpu: 100m, memory: 100Mi}
- IstioOperator shop/ambient (ztunnel):
    requests:
      istio-proxy: {cpu: 200m, memory: 512Mi}
