apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      containers: [{name: main, image: app}]
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.global.tolerations }}
