- KnativeServing shop/serving (net-istio-controller):
    pods: 2
    requests:
      controller: {cpu: 30m, memory: 40Mi}
- KnativeServing shop/serving (activator):
    pods: 2
    requests:
      activator: {cpu: 300m, memory: 60Mi}
- KnativeServing shop/serving (autoscaler):
    pods: 2
    requests:
      autoscaler: {cpu: 100m, memory: 100Mi}
- KnativeServing shop/serving (autoscaler-hpa):
    pods: 2
    requests:
      autoscaler-hpa: {cpu: 30m, memory: 40Mi}
- KnativeServing shop/serving (controller):
    pods: 2
    requests:
      controller: {cpu: 100m, memory: 100Mi}
- KnativeServing shop/serving (webhook):
    pods: 2
    requests:
      webhook: {cpu: 100m, memory: 100Mi}
- KnativeServing shop/serving (storage-version-migration-serving-):
    pods: 1
    requests:
      migrate: {cpu: 100m, memory: 100Mi}
- KnativeServing shop/serving (cleanup-serving-):
    pods: 1
    requests:
      cleanup: {cpu: 100m, memory: 100Mi}
- KnativeServing shop/serving (net-istio-webhook):
    pods: 2
    requests:
      webhook: {cpu: 20m, memory: 20Mi}
- KnativeServing shop/serving (net-kourier-controller):
    pods: 0
    requests:
      controller: {cpu: 200m, memory: 200Mi}
    unchecked: ['its pods, which only OpenShift Serverless makes by default']
- KnativeServing shop/serving (3scale-kourier-gateway):
    pods: 0
    requests:
      kourier-gateway: {cpu: 200m, memory: 200Mi}
    unchecked: ['its pods, which only OpenShift Serverless makes by default']
