apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: app, resources: {requests: {cpu: 250m}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: report, namespace: shop}
spec:
  entrypoint: all
  templates:
    - name: all
      nodeSelector:
        disk: ssd
      dag:
        tasks:
          - {name: sum, template: sum}
    - name: sum
      container: {image: app, resources: {requests: {memory: 3Gi}}}
---
apiVersion: argoproj.io/v1alpha1
kind: EventBus
metadata: {name: default, namespace: shop}
spec:
  jetstream:
    version: latest
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata: {name: orders, namespace: shop}
spec:
  triggers:
    - template:
        name: report
        argoWorkflow: {operation: submit}
    - template:
        name: ship
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              spec:
                template:
                  spec:
                    containers: [{name: main, image: app}]
