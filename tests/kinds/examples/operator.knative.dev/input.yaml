apiVersion: operator.knative.dev/v1beta1
kind: KnativeServing
metadata: {name: serving, namespace: shop}
spec:
  high-availability: {replicas: 2}
