- OpenTelemetryCollector shop/gateway:
    pods: 2
    requests:
      otc-container: {memory: 3Gi}
- OpenTelemetryCollector shop/gateway (targetAllocator): {pods: 1}
- OpenTelemetryCollector shop/agent: {}
