apiVersion: podplace.dev/v1
kind: PlacementAdapter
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
      containers: [{name: acmesolver, resources: podTemplate.spec.resources}]
      podFields: {priorityClassName: podTemplate.spec.priorityClassName}
    - {<<: *solver, at: acme.solvers.*.http01.gatewayHTTPRoute}
