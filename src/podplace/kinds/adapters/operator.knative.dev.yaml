apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operator.knative.dev
  # The workloads of Knative 1.20 to 1.23.
  kinds: {KnativeServing: spec}
  pods:
    - &plain
      name: net-istio-controller
      when: {ingress: false}
      workload: Deployment/{name}
      labels: {app: "{name}"}
      labelsFrom: ["workloads[name={name}].labels", "deployments[name={name}].labels"]
      fields:
        nodeSelector: ["workloads[name={name}].nodeSelector", "deployments[name={name}].nodeSelector"]
        tolerations: ["workloads[name={name}].tolerations", "deployments[name={name}].tolerations"]
        affinity: ["workloads[name={name}].affinity", "deployments[name={name}].affinity"]
        topologySpreadConstraints:
          - workloads[name={name}].topologySpreadConstraints
          - deployments[name={name}].topologySpreadConstraints
    # An entry replaces the shipped affinity, so that is written along with the policy's.
    - &apart
      <<: *plain
      name: activator
      when: {}
      defaults:
        affinity: &affinity
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  labelSelector: {matchLabels: "{labels}"}
                  topologyKey: kubernetes.io/hostname
    - {<<: *apart, name: autoscaler}
    - {<<: *apart, name: autoscaler-hpa}
    - {<<: *apart, name: controller}
    - {<<: *apart, name: webhook}
    - {<<: *plain, name: storage-version-migration-serving-, workload: "Job/{name}", labels: {}, when: {}}
    - {<<: *plain, name: cleanup-serving-, workload: "Job/{name}", labels: {}, when: {}}
    - {<<: *plain, name: net-istio-webhook, when: {ingress: false}}
    - {<<: *plain, name: net-istio-controller, when: {ingress.istio.enabled: true}}
    - {<<: *plain, name: net-istio-webhook, when: {ingress.istio.enabled: true}}
    - {<<: *plain, name: net-kourier-controller, when: {ingress.kourier.enabled: true}}
    - {<<: *plain, name: 3scale-kourier-gateway, when: {ingress.kourier.enabled: true}}
    - {<<: *plain, name: net-contour-controller, when: {ingress.contour.enabled: true}}
    - {<<: *apart, name: net-gateway-api-controller, when: {ingress.gateway-api.enabled: true}}
    - {<<: *plain, name: net-gateway-api-webhook, when: {ingress.gateway-api.enabled: true}}
    - {<<: *plain, name: guard-service, when: {security.securityGuard.enabled: true}}
---
apiVersion: podplace.dev/v1
kind: PlacementAdapter
spec:
  group: operator.knative.dev
  kinds: {KnativeEventing: spec}
  pods:
    - &plain
      name: mt-broker-filter
      workload: Deployment/{name}
      labels: {eventing.knative.dev/brokerRole: filter}
      labelsFrom: ["workloads[name={name}].labels", "deployments[name={name}].labels"]
      fields:
        nodeSelector: ["workloads[name={name}].nodeSelector", "deployments[name={name}].nodeSelector"]
        tolerations: ["workloads[name={name}].tolerations", "deployments[name={name}].tolerations"]
        affinity: ["workloads[name={name}].affinity", "deployments[name={name}].affinity"]
        topologySpreadConstraints:
          - workloads[name={name}].topologySpreadConstraints
          - deployments[name={name}].topologySpreadConstraints
    # An entry replaces the shipped affinity, so that is written along with the policy's.
    - &apart
      <<: *plain
      name: eventing-controller
      labels: {app: "{name}"}
      defaults:
        affinity: &affinity
          podAntiAffinity:
            preferredDuringSchedulingIgnoredDuringExecution:
              - weight: 100
                podAffinityTerm:
                  labelSelector: {matchLabels: "{labels}"}
                  topologyKey: kubernetes.io/hostname
    - {<<: *apart, name: eventing-webhook}
    - {<<: *apart, name: mt-broker-controller}
    - {<<: *plain, name: mt-broker-ingress, labels: {eventing.knative.dev/brokerRole: ingress}}
    - {<<: *apart, name: job-sink, labels: {sinks.knative.dev/sink: job-sink}}
    - <<: *apart
      name: pingsource-mt-adapter
      labels: {eventing.knative.dev/source: ping-source-controller, sources.knative.dev/role: adapter}
    - <<: *apart
      name: imc-controller
      labels: {messaging.knative.dev/channel: in-memory-channel, messaging.knative.dev/role: controller}
    - <<: *apart
      name: imc-dispatcher
      labels: {messaging.knative.dev/channel: in-memory-channel, messaging.knative.dev/role: dispatcher}
    - &stateful {<<: *plain, name: request-reply, workload: "StatefulSet/{name}", labels: {}}
    - {<<: *plain, name: storage-version-migration-eventing-, workload: "Job/{name}", labels: {}}
    - {<<: *apart, name: ceph-controller, when: {source.ceph.enabled: true}}
    - {<<: *apart, name: ceph-webhook, when: {source.ceph.enabled: true}}
    - {<<: *stateful, name: github-controller-manager, when: {source.github.enabled: true}}
    - {<<: *plain, name: github-webhook, labels: {}, when: {source.github.enabled: true}}
    - {<<: *plain, name: gitlab-controller-manager, labels: {}, when: {source.gitlab.enabled: true}}
    - {<<: *plain, name: gitlab-webhook, labels: {}, when: {source.gitlab.enabled: true}}
    - {<<: *plain, name: rabbitmq-controller-manager, labels: {}, when: {source.rabbitmq.enabled: true}}
    - {<<: *apart, name: rabbitmq-webhook, when: {source.rabbitmq.enabled: true}}
    - {<<: *stateful, name: redis-controller-manager, when: {source.redis.enabled: true}}
    - {<<: *apart, name: kafka-webhook-eventing, when: {source.kafka.enabled: true}}
    - &kafka
      <<: *apart
      name: kafka-controller
      when: {source.kafka.enabled: true}
      defaults:
        affinity: *affinity
        topologySpreadConstraints:
          - maxSkew: 2
            topologyKey: topology.kubernetes.io/zone
            whenUnsatisfiable: ScheduleAnyway
            labelSelector: {matchLabels: "{labels}"}
    - {<<: *kafka, name: kafka-source-dispatcher, workload: "StatefulSet/{name}"}
    - name: Kafka's post-install Jobs
      when: {source.kafka.enabled: true}
      fields: {}
      unreachable: the operator finds a Job by its generateName, and these have none
