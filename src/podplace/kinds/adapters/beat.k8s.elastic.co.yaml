apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  placement: >-
    With `daemonSet` it is treated as a DaemonSet.
  counts: >-
    `deployment.replicas`, or one on each node.
spec:
  group: beat.k8s.elastic.co
  kinds: {Beat: spec}
  pods:
    - &agent
      name: daemonSet
      at: daemonSet
      template: podTemplate
      partial: true
      daemonSet: true
      workload: DaemonSet/{object}-beat-{value:$.type}
      labels: {beat.k8s.elastic.co/name: "{object}"}
      containers:
        - name: "{value:$.type}"
          resources: [$.resources, "podTemplate.spec.containers[name={container}].resources"]
          defaults: {requests: {cpu: 100m, memory: 300Mi}, limits: {cpu: 100m, memory: 300Mi}}
    - <<: *agent
      name: deployment
      at: deployment
      daemonSet: false
      workload: Deployment/{object}-beat-{value:$.type}
      replicas: replicas
      count: {default: 1}
