apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: ray.io
  kinds: {RayCluster: spec, RayService: spec.rayClusterConfig}
  pods:
    - {name: head, at: headGroupSpec, template: template}
    - {name: workers, at: workerGroupSpecs.*, template: template, replicas: replicas}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: ray.io
  kinds: {RayJob: spec}
  pods:
    - {name: head, at: rayClusterSpec.headGroupSpec, template: template}
    - {name: workers, at: rayClusterSpec.workerGroupSpecs.*, template: template, replicas: replicas}
    - name: submitter
      template: submitterPodTemplate
      when: {submissionMode: ^(K8sJobMode)?$}
