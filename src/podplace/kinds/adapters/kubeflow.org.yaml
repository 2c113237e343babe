apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Kubeflow Training
  source: kubeflow/trainer
  counts: >-
    Each role's `replicas` and template, and no pods with `runPolicy.suspend`.
spec:
  group: kubeflow.org
  kinds:
    PyTorchJob: spec.pytorchReplicaSpecs
    TFJob: spec.tfReplicaSpecs
    XGBoostJob: spec.xgbReplicaSpecs
    PaddleJob: spec.paddleReplicaSpecs
    JAXJob: spec.jaxReplicaSpecs
  pods:
    - at: "*"
      template: template
      labels: {training.kubeflow.org/job-name: "{object}"}
      replicas: replicas
      count: {default: 1, zeroWhen: [{$$.spec.runPolicy.suspend: true}]}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: kubeflow.org
  kinds: {MPIJob: spec}
  pods:
    - &launcher
      name: Launcher
      at: mpiReplicaSpecs.Launcher
      template: template
      replicas: replicas
      count: {default: 1, zeroWhen: &suspended [{$.runPolicy.suspend: true}]}
    - {<<: *launcher, name: Worker, at: mpiReplicaSpecs.Worker, count: {default: 0, zeroWhen: *suspended}}
