apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: cert-manager
  source: cert-manager/cert-manager
  placement: >-
    The HTTP-01 solvers' pods.
  counts: >-
    No pods until a challenge. Requests are the template's, over the controller's defaults.
spec:
  group: cert-manager.io
  kinds: {Issuer: spec, ClusterIssuer: spec}
  dormant: [Issuer, ClusterIssuer]
  pods:
    - &solver
      at: acme.solvers.*.http01.ingress
      under: podTemplate.spec
      labelsFrom: [podTemplate.metadata.labels]
      fields: {nodeSelector: nodeSelector, tolerations: tolerations, affinity: affinity}
      containers:
        - name: acmesolver # The controller's flags can change these.
          resources: podTemplate.spec.resources
          defaults: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 100m, memory: 64Mi}}
          keepsDefaults: true
      podFields: {priorityClassName: podTemplate.spec.priorityClassName}
    - {<<: *solver, at: acme.solvers.*.http01.gatewayHTTPRoute}
