apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: build, namespace: shop}
spec:
  pipelineRef: {name: build}
  taskRunTemplate:
    podTemplate:
      nodeSelector:
        disk: ssd
  taskRunSpecs:
    - {pipelineTaskName: lint, serviceAccountName: linter}
    - pipelineTaskName: test
      computeResources: {requests: {memory: 3Gi}}
      podTemplate:
        tolerations:
          - {key: tests, operator: Exists}
---
apiVersion: tekton.dev/v1beta1
kind: PipelineRun
metadata: {name: older, namespace: shop}
spec:
  pipelineRef: {name: build}
---
apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {name: once, namespace: shop}
spec:
  taskRef: {name: lint}
---
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: lint, namespace: shop}
spec:
  steps:
    - {name: lint, image: app}
