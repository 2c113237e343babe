apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: Istio
  source: istio/istio
  placement: >-
    The file that `istioctl install` reads. Components that the profile switches on are placed too.
    Gateways take no spread, and the profile's own gateway no affinity. Placement in `overlays` is
    out of reach.
  counts: >-
    The autoscaler's minimum, else `replicaCount`. Requests are `resources` over the defaults of the
    `default` profile.
spec:
  group: install.istio.io
  kinds: {IstioOperator: spec}
  pods:
    - name: pilot
      whenAny: {profile: ^(?!empty$), components.pilot.enabled: true}
      unless: {components.pilot.enabled: ^false$, profile: ^remote$}
      under: components.pilot.k8s
      workload: Deployment/istiod
      labels: {app: istiod}
      labelsFrom: [values.pilot.podLabels]
      fields:
        nodeSelector: nodeSelector
        tolerations: tolerations
        affinity: affinity
        topologySpreadConstraints: $.values.pilot.topologySpreadConstraints
      # The chart adds the tolerations in `values` to one of its own. Those in `k8s` replace them all.
      inherits: {tolerations: $.values.pilot.tolerations}
      startsFrom: {nodeSelector: $.values.pilot.nodeSelector, affinity: $.values.pilot.affinity}
      patches: [nodeSelector, affinity]
      replicas:
        - components.pilot.k8s.hpaSpec.minReplicas
        - values.pilot.autoscaleMin
        - components.pilot.k8s.replicaCount
        - values.pilot.replicaCount
      count: {default: 1}
      containers:
        - name: discovery
          resources: [components.pilot.k8s.resources, values.pilot.resources]
          defaults: {requests: {cpu: 500m, memory: 2048Mi}}
          keepsDefaults: true
      podFields: {priorityClassName: components.pilot.k8s.priorityClassName}
      unchecked: [{what: the smaller requests of the demo profile, when: {profile: ^demo$}}]
    - &ingress
      name: ingress
      at: components.ingressGateways.*
      unless:
        enabled: ^false$
        <<: &ingressAffinity # From these the chart makes node affinity, which one in `k8s` would replace.
          $.values.gateways.istio-ingressgateway.nodeSelector: .
          $.values.global.defaultNodeSelector: .
          $.values.global.arch: .
      startsFrom:
        tolerations: [$.values.gateways.istio-ingressgateway.tolerations, $.values.global.defaultTolerations]
      under: k8s
      workload: Deployment/{item}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      labelsFrom: [label]
      replicas: [k8s.hpaSpec.minReplicas, k8s.replicaCount]
      count: {default: 1}
      podFields: {priorityClassName: k8s.priorityClassName}
      containers:
        - name: istio-proxy
          resources: [k8s.resources, $.values.gateways.istio-ingressgateway.resources]
          defaults: {requests: {cpu: 100m, memory: 128Mi}}
          keepsDefaults: true
    - <<: *ingress
      whenAny: *ingressAffinity
      unless: {enabled: ^false$}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations}
      adds: {nodeSelector: [$.values.gateways.istio-ingressgateway.nodeSelector, $.values.global.defaultNodeSelector]}
    - <<: *ingress # The profile's own gateway.
      name: istio-ingressgateway
      at: ""
      when: {components.ingressGateways: false, profile: "^(default|demo|preview|stable|openshift)?$"}
      unless: {}
      under: values.gateways.{name}
      workload: Deployment/{name}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations}
      startsFrom:
        nodeSelector: $.values.global.defaultNodeSelector
        tolerations: $.values.global.defaultTolerations
      replicas: values.gateways.{name}.autoscaleMin
    - &egress
      <<: *ingress
      name: egress
      at: components.egressGateways.*
      unless:
        enabled: ^false$
        <<: &egressAffinity # From these the chart makes node affinity, which one in `k8s` would replace.
          $.values.gateways.istio-egressgateway.nodeSelector: .
          $.values.global.defaultNodeSelector: .
          $.values.global.arch: .
      startsFrom:
        tolerations: [$.values.gateways.istio-egressgateway.tolerations, $.values.global.defaultTolerations]
      containers:
        - name: istio-proxy
          resources: [k8s.resources, $.values.gateways.istio-egressgateway.resources]
          defaults: {requests: {cpu: 100m, memory: 128Mi}}
          keepsDefaults: true
    - <<: *egress
      whenAny: *egressAffinity
      unless: {enabled: ^false$}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations}
      adds: {nodeSelector: [$.values.gateways.istio-egressgateway.nodeSelector, $.values.global.defaultNodeSelector]}
    - <<: *egress # The profile's own gateway.
      name: istio-egressgateway
      at: ""
      when: {components.egressGateways: false, profile: "^demo$"}
      unless: {}
      under: values.gateways.{name}
      workload: Deployment/{name}
      fields: {nodeSelector: nodeSelector, tolerations: tolerations}
      startsFrom:
        nodeSelector: $.values.global.defaultNodeSelector
        tolerations: $.values.global.defaultTolerations
      replicas: values.gateways.{name}.autoscaleMin
    - &agent
      name: cni
      whenAny: {components.cni: true, profile: ambient|openshift}
      unless: {"components.{name}.enabled": ^false$}
      under: components.{name}.k8s
      daemonSet: true
      workload: DaemonSet/istio-cni-node
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      startsFrom:
        nodeSelector: $.values.{name}.nodeSelector
        tolerations: $.values.{name}.tolerations
        affinity: $.values.{name}.affinity
      patches: [nodeSelector, affinity]
      always: {nodeSelector: {kubernetes.io/os: linux}}
      defaults:
        tolerations:
          - {effect: NoSchedule, operator: Exists}
          - {key: CriticalAddonsOnly, operator: Exists}
          - {effect: NoExecute, operator: Exists}
      containers:
        - &container
          name: install-cni
          resources: ["components.{name}.k8s.resources", "values.{name}.resources"]
          defaults: {requests: {cpu: 100m, memory: 100Mi}}
          keepsDefaults: true
    - <<: *agent
      name: ztunnel
      whenAny: {components.ztunnel: true, profile: ambient}
      workload: DaemonSet/ztunnel
      containers: [{<<: *container, name: istio-proxy, defaults: {requests: {cpu: 200m, memory: 512Mi}}}]
    - &overlay
      name: overlay
      at: components.*
      when: {k8s.overlays: nodeSelector|tolerations|affinity|topologySpreadConstraints}
      fields: {}
      count: {default: 0}
      unreachable: an overlay sets placement, and has the last word
    - {<<: *overlay, at: components.ingressGateways.*}
    - {<<: *overlay, at: components.egressGateways.*}
