apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: web, namespace: shop}
spec:
  strategy: {type: Docker}
  triggers: [{type: ConfigChange}]
  resources: {requests: {memory: 3Gi}}
