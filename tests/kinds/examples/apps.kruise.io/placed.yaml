apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: app, resources: {requests: {cpu: 250m}}}
      nodeSelector:
        dedicated: platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: capacity
                    operator: NotIn
                    values:
                      - spot
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: web
          nodeTaintsPolicy: Honor
---
apiVersion: apps.kruise.io/v1alpha1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      containers:
        - {name: main, image: app, resources: {requests: {cpu: 250m}}}
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
---
apiVersion: apps.kruise.io/v1alpha1
kind: SidecarSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - {name: logs, image: app}
