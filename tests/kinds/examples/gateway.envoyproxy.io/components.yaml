- EnvoyProxy shop/plain (envoyDeployment):
    pods: 1
    requests:
      envoy: {cpu: 100m, memory: 512Mi}
      shutdown-manager: {cpu: 10m, memory: 32Mi}
    unchecked: ['how many Gateways use it, each of which has these pods']
- EnvoyProxy shop/nodes (envoyDaemonSet):
    requests:
      envoy: {cpu: 100m, memory: 512Mi}
      shutdown-manager: {cpu: 10m, memory: 32Mi}
    unchecked: ['how many Gateways use it, each of which has these pods']
- EnvoyProxy shop/merged:
    unchecked: ['its pods, which were not read: it is merged over another EnvoyProxy, whose placement a field here would hide']
    warnings: [spread-without-labels, out-of-reach]
