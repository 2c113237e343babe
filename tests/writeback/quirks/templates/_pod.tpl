{{- define "head" }}
---
apiVersion: apps/v1
kind: {{ index . 0 }}
metadata:
  name: {{ index . 1 }}
spec:
  template:
    spec:
      containers: [{name: main, image: app}]
{{- end }}
