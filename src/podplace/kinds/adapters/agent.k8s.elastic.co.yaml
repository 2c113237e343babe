apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: ECK
  source: elastic/cloud-on-k8s
  placement: >-
    With `daemonSet` it is treated as a DaemonSet.
  counts: >-
    `replicas`, or one on each node. The default memory is larger in Fleet mode.
spec:
  group: agent.k8s.elastic.co
  kinds: {Agent: spec}
  pods:
    - &agent
      name: daemonSet
      at: daemonSet
      template: podTemplate
      partial: true
      daemonSet: true
      workload: DaemonSet/{object}-agent
      labels: {agent.k8s.elastic.co/name: "{object}"}
      containers:
        - &standalone
          name: agent
          when: {$.mode: ^(standalone)?$}
          resources: [$.resources, "podTemplate.spec.containers[name=agent].resources"]
          defaults: {requests: {cpu: 200m, memory: 400Mi}, limits: {cpu: 200m, memory: 400Mi}}
        - <<: *standalone
          when: {$.mode: ^fleet$}
          defaults: {requests: {cpu: 200m, memory: 1Gi}, limits: {cpu: 200m, memory: 1Gi}}
    - &counted
      <<: *agent
      name: deployment
      at: deployment
      daemonSet: false
      workload: Deployment/{object}-agent
      replicas: replicas
      count: {default: 1}
    - {<<: *counted, name: statefulSet, at: statefulSet, workload: "StatefulSet/{object}-agent"}
