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
---
apiVersion: apps.kruise.io/v1alpha1
kind: SidecarSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  containers:
    - {name: logs, image: app}
