# A small cluster with its running pods, cut down from what `kubectl get -A -o yaml` prints.
# Everything runs on the general nodes, and the platform pool is new.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-1
      labels:
        kubernetes.io/hostname: general-1
        topology.kubernetes.io/zone: a
        pool: general
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-2
      labels:
        kubernetes.io/hostname: general-2
        topology.kubernetes.io/zone: b
        pool: general
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: general-3
      labels:
        kubernetes.io/hostname: general-3
        topology.kubernetes.io/zone: c
        pool: general
    status:
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: platform-1
      labels:
        kubernetes.io/hostname: platform-1
        topology.kubernetes.io/zone: a
        dedicated: platform
    spec:
      taints: [{key: dedicated, value: platform, effect: NoSchedule}]
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: platform-2
      labels:
        kubernetes.io/hostname: platform-2
        topology.kubernetes.io/zone: b
        dedicated: platform
    spec:
      taints: [{key: dedicated, value: platform, effect: NoSchedule}]
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Node
    metadata:
      name: platform-3
      labels:
        kubernetes.io/hostname: platform-3
        topology.kubernetes.io/zone: c
        dedicated: platform
    spec:
      taints: [{key: dedicated, value: platform, effect: NoSchedule}]
    status:
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-7d4b9-x
      namespace: shop
      labels: {app: api, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: api-7d4b9, controller: true}]
    spec:
      nodeName: general-1
      containers: [{name: api, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-7d4b9-k
      namespace: shop
      labels: {app: api, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: api-7d4b9, controller: true}]
    spec:
      nodeName: general-2
      containers: [{name: api, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-7d4b9-q
      namespace: shop
      labels: {app: api, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: api-7d4b9, controller: true}]
    spec:
      nodeName: general-3
      containers: [{name: api, resources: {requests: {cpu: 1500m, memory: 2Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: worker-7d4b9-x
      namespace: shop
      labels: {app: worker, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: worker-7d4b9, controller: true}]
    spec:
      nodeName: general-1
      containers: [{name: worker, resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: worker-7d4b9-k
      namespace: shop
      labels: {app: worker, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: worker-7d4b9, controller: true}]
    spec:
      nodeName: general-2
      containers: [{name: worker, resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: worker-7d4b9-q
      namespace: shop
      labels: {app: worker, pod-template-hash: 7d4b9}
      ownerReferences: [{kind: ReplicaSet, name: worker-7d4b9, controller: true}]
    spec:
      nodeName: general-3
      containers: [{name: worker, resources: {requests: {cpu: 2500m, memory: 4Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-0
      namespace: shop
      labels: {app: db}
      ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
    spec:
      nodeName: general-1
      containers: [{name: db, resources: {requests: {cpu: "2", memory: 8Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: db-1
      namespace: shop
      labels: {app: db}
      ownerReferences: [{kind: StatefulSet, name: db, controller: true}]
    spec:
      nodeName: general-2
      containers: [{name: db, resources: {requests: {cpu: "2", memory: 8Gi}}}]
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: db, namespace: shop}
    spec:
      minAvailable: 2
      selector:
        matchLabels: {app: db}
