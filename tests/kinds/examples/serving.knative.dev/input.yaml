apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  template:
    spec:
      containers:
        - {name: main, image: app, resources: {requests: {cpu: 250m}}}
