# The saved cluster of the README and of `make demo`: 18 nodes in four pools, and their pods.
# It is cut down from what `kubectl get -A -o yaml` prints, and YAML's anchors keep it short.
apiVersion: v1
kind: List
items:
  - &general
    apiVersion: v1
    kind: Node
    metadata: {name: general-1, labels: {pool: general, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
  - <<: *general
    metadata: {name: general-2, labels: {pool: general, topology.kubernetes.io/zone: b}}
  - <<: *general
    metadata: {name: general-3, labels: {pool: general, topology.kubernetes.io/zone: c}}
  - <<: *general
    metadata: {name: general-4, labels: {pool: general, topology.kubernetes.io/zone: a}}
  - <<: *general
    metadata: {name: general-5, labels: {pool: general, topology.kubernetes.io/zone: b}}
  - <<: *general
    metadata: {name: general-6, labels: {pool: general, topology.kubernetes.io/zone: c}}
  - <<: *general
    metadata: {name: general-7, labels: {pool: general, topology.kubernetes.io/zone: a}}
  - <<: *general
    metadata: {name: general-8, labels: {pool: general, topology.kubernetes.io/zone: b}}
  - &payments
    apiVersion: v1
    kind: Node
    metadata: {name: payments-1, labels: {dedicated: payments, topology.kubernetes.io/zone: a}}
    spec: {taints: [{key: dedicated, value: payments, effect: NoSchedule}]}
    status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
  - <<: *payments
    metadata: {name: payments-2, labels: {dedicated: payments, topology.kubernetes.io/zone: b}}
  - <<: *payments
    metadata: {name: payments-3, labels: {dedicated: payments, topology.kubernetes.io/zone: c}}
  - <<: *payments
    metadata: {name: payments-4, labels: {dedicated: payments, topology.kubernetes.io/zone: a}}
  - &data
    apiVersion: v1
    kind: Node
    metadata: {name: data-1, labels: {dedicated: data, topology.kubernetes.io/zone: a}}
    spec: {taints: [{key: dedicated, value: data, effect: NoSchedule}]}
    status: {allocatable: {cpu: "16", memory: 64Gi, pods: "110"}}
  - <<: *data
    metadata: {name: data-2, labels: {dedicated: data, topology.kubernetes.io/zone: b}}
  - <<: *data
    metadata: {name: data-3, labels: {dedicated: data, topology.kubernetes.io/zone: c}}
  - &spot
    apiVersion: v1
    kind: Node
    metadata: {name: spot-1, labels: {pool: spot, capacity: spot, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "8", memory: 32Gi, pods: "110"}}
  - <<: *spot
    metadata: {name: spot-2, labels: {pool: spot, capacity: spot, topology.kubernetes.io/zone: b}}
  - <<: *spot
    metadata: {name: spot-3, labels: {pool: spot, capacity: spot, topology.kubernetes.io/zone: c}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: payments}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: data}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: monitoring}}

  # Deployment shop/web
  - &web
    apiVersion: v1
    kind: Pod
    metadata: &web-meta
      name: web-6f8-0
      namespace: shop
      labels: {app: web, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: web-6f8, controller: true}]
    spec: &web-spec
      nodeName: general-1
      containers: [{name: web, resources: {requests: {cpu: "2", memory: 4Gi}}}]
  - {<<: *web, metadata: {<<: *web-meta, name: web-6f8-1}, spec: {<<: *web-spec, nodeName: general-2}}
  - {<<: *web, metadata: {<<: *web-meta, name: web-6f8-2}, spec: {<<: *web-spec, nodeName: general-3}}
  - {<<: *web, metadata: {<<: *web-meta, name: web-6f8-3}, spec: {<<: *web-spec, nodeName: general-4}}
  - {<<: *web, metadata: {<<: *web-meta, name: web-6f8-4}, spec: {<<: *web-spec, nodeName: general-5}}
  - {<<: *web, metadata: {<<: *web-meta, name: web-6f8-5}, spec: {<<: *web-spec, nodeName: general-6}}

  # Deployment shop/catalog
  - &catalog
    apiVersion: v1
    kind: Pod
    metadata: &catalog-meta
      name: catalog-6f8-0
      namespace: shop
      labels: {app: catalog, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: catalog-6f8, controller: true}]
    spec: &catalog-spec
      nodeName: general-1
      containers: [{name: catalog, resources: {requests: {cpu: 2500m, memory: 6Gi}}}]
  - {<<: *catalog, metadata: {<<: *catalog-meta, name: catalog-6f8-1}, spec: {<<: *catalog-spec, nodeName: general-2}}
  - {<<: *catalog, metadata: {<<: *catalog-meta, name: catalog-6f8-2}, spec: {<<: *catalog-spec, nodeName: general-6}}
  - {<<: *catalog, metadata: {<<: *catalog-meta, name: catalog-6f8-3}, spec: {<<: *catalog-spec, nodeName: general-7}}
  - {<<: *catalog, metadata: {<<: *catalog-meta, name: catalog-6f8-4}, spec: {<<: *catalog-spec, nodeName: general-8}}

  # Deployment shop/cart
  - &cart
    apiVersion: v1
    kind: Pod
    metadata: &cart-meta
      name: cart-6f8-0
      namespace: shop
      labels: {app: cart, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: cart-6f8, controller: true}]
    spec: &cart-spec
      nodeName: general-4
      containers: [{name: cart, resources: {requests: {cpu: "1", memory: 2Gi}}}]
  - {<<: *cart, metadata: {<<: *cart-meta, name: cart-6f8-1}, spec: {<<: *cart-spec, nodeName: general-4}}
  - {<<: *cart, metadata: {<<: *cart-meta, name: cart-6f8-2}, spec: {<<: *cart-spec, nodeName: general-4}}

  # Deployment shop/search
  - &search
    apiVersion: v1
    kind: Pod
    metadata: &search-meta
      name: search-6f8-0
      namespace: shop
      labels: {app: search, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: search-6f8, controller: true}]
    spec: &search-spec
      nodeName: spot-1
      nodeSelector: {pool: spot}
      containers: [{name: search, resources: {requests: {cpu: "3", memory: 12Gi}}}]
  - {<<: *search, metadata: {<<: *search-meta, name: search-6f8-1}, spec: {<<: *search-spec, nodeName: spot-2}}
  - {<<: *search, metadata: {<<: *search-meta, name: search-6f8-2}, spec: {<<: *search-spec, nodeName: spot-3}}

  # Deployment payments/api
  - &api
    apiVersion: v1
    kind: Pod
    metadata: &api-meta
      name: api-6f8-0
      namespace: payments
      labels: {app: api, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: api-6f8, controller: true}]
    spec: &api-spec
      nodeName: payments-1
      nodeSelector: {dedicated: payments}
      tolerations: [{key: dedicated, value: payments}]
      containers: [{name: api, resources: {requests: {cpu: "2", memory: 4Gi}}}]
  - {<<: *api, metadata: {<<: *api-meta, name: api-6f8-1}, spec: {<<: *api-spec, nodeName: payments-2}}
  - {<<: *api, metadata: {<<: *api-meta, name: api-6f8-2}, spec: {<<: *api-spec, nodeName: payments-3}}
  - {<<: *api, metadata: {<<: *api-meta, name: api-6f8-3}, spec: {<<: *api-spec, nodeName: payments-4}}

  # Deployment payments/fraud
  - &fraud
    apiVersion: v1
    kind: Pod
    metadata: &fraud-meta
      name: fraud-6f8-0
      namespace: payments
      labels: {app: fraud, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: fraud-6f8, controller: true}]
    spec: &fraud-spec
      nodeName: payments-1
      nodeSelector: {dedicated: payments}
      tolerations: [{key: dedicated, value: payments}]
      containers: [{name: fraud, resources: {requests: {cpu: 1500m, memory: 6Gi}}}]
  - {<<: *fraud, metadata: {<<: *fraud-meta, name: fraud-6f8-1}, spec: {<<: *fraud-spec, nodeName: payments-2}}

  # StatefulSet payments/ledger
  - &ledger
    apiVersion: v1
    kind: Pod
    metadata: &ledger-meta
      name: ledger-0
      namespace: payments
      labels: {app: ledger}
      ownerReferences: [{kind: StatefulSet, name: ledger, controller: true}]
    spec: &ledger-spec
      nodeName: payments-2
      nodeSelector: {dedicated: payments}
      tolerations: [{key: dedicated, value: payments}]
      containers: [{name: ledger, resources: {requests: {cpu: "1", memory: 8Gi}}}]
  - {<<: *ledger, metadata: {<<: *ledger-meta, name: ledger-1}, spec: {<<: *ledger-spec, nodeName: payments-3}}
  - {<<: *ledger, metadata: {<<: *ledger-meta, name: ledger-2}, spec: {<<: *ledger-spec, nodeName: payments-4}}

  # Deployment payments/receipts
  - &receipts
    apiVersion: v1
    kind: Pod
    metadata: &receipts-meta
      name: receipts-6f8-0
      namespace: payments
      labels: {app: receipts, pod-template-hash: 6f8}
      ownerReferences: [{kind: ReplicaSet, name: receipts-6f8, controller: true}]
    spec: &receipts-spec
      nodeName: general-3
      containers: [{name: receipts, resources: {requests: {cpu: "1", memory: 2Gi}}}]
  - {<<: *receipts, metadata: {<<: *receipts-meta, name: receipts-6f8-1}, spec: {<<: *receipts-spec, nodeName: general-5}}

  # StatefulSet data/kafka
  - &kafka
    apiVersion: v1
    kind: Pod
    metadata: &kafka-meta
      name: kafka-0
      namespace: data
      labels: {app: kafka}
      ownerReferences: [{kind: StatefulSet, name: kafka, controller: true}]
    spec: &kafka-spec
      nodeName: data-1
      nodeSelector: {dedicated: data}
      tolerations: [{key: dedicated, value: data}]
      containers: [{name: kafka, resources: {requests: {cpu: "4", memory: 24Gi}}}]
  - {<<: *kafka, metadata: {<<: *kafka-meta, name: kafka-1}, spec: {<<: *kafka-spec, nodeName: data-2}}
  - {<<: *kafka, metadata: {<<: *kafka-meta, name: kafka-2}, spec: {<<: *kafka-spec, nodeName: data-3}}

  # StatefulSet data/postgres
  - &postgres
    apiVersion: v1
    kind: Pod
    metadata: &postgres-meta
      name: postgres-0
      namespace: data
      labels: {app: postgres}
      ownerReferences: [{kind: StatefulSet, name: postgres, controller: true}]
    spec: &postgres-spec
      nodeName: data-1
      nodeSelector: {dedicated: data}
      tolerations: [{key: dedicated, value: data}]
      containers: [{name: postgres, resources: {requests: {cpu: "6", memory: 32Gi}}}]
  - {<<: *postgres, metadata: {<<: *postgres-meta, name: postgres-1}, spec: {<<: *postgres-spec, nodeName: data-2}}

  # StatefulSet monitoring/prometheus
  - &prometheus
    apiVersion: v1
    kind: Pod
    metadata: &prometheus-meta
      name: prometheus-0
      namespace: monitoring
      labels: {app: prometheus}
      ownerReferences: [{kind: StatefulSet, name: prometheus, controller: true}]
    spec: &prometheus-spec
      nodeName: general-2
      containers: [{name: prometheus, resources: {requests: {cpu: "3", memory: 16Gi}}}]
  - {<<: *prometheus, metadata: {<<: *prometheus-meta, name: prometheus-1}, spec: {<<: *prometheus-spec, nodeName: general-7}}

  # DaemonSet monitoring/logs
  - &logs
    apiVersion: v1
    kind: Pod
    metadata: &logs-meta
      name: logs-0
      namespace: monitoring
      labels: {app: logs}
      ownerReferences: [{kind: DaemonSet, name: logs, controller: true}]
    spec: &logs-spec
      nodeName: general-1
      tolerations: [{key: dedicated, value: payments}]
      containers: [{name: logs, resources: {requests: {cpu: 100m, memory: 256Mi}}}]
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-1}, spec: {<<: *logs-spec, nodeName: general-2}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-2}, spec: {<<: *logs-spec, nodeName: general-3}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-3}, spec: {<<: *logs-spec, nodeName: general-4}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-4}, spec: {<<: *logs-spec, nodeName: general-5}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-5}, spec: {<<: *logs-spec, nodeName: general-6}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-6}, spec: {<<: *logs-spec, nodeName: general-7}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-7}, spec: {<<: *logs-spec, nodeName: general-8}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-8}, spec: {<<: *logs-spec, nodeName: spot-1}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-9}, spec: {<<: *logs-spec, nodeName: spot-2}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-10}, spec: {<<: *logs-spec, nodeName: spot-3}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-11}, spec: {<<: *logs-spec, nodeName: payments-1}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-12}, spec: {<<: *logs-spec, nodeName: payments-2}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-13}, spec: {<<: *logs-spec, nodeName: payments-3}}
  - {<<: *logs, metadata: {<<: *logs-meta, name: logs-14}, spec: {<<: *logs-spec, nodeName: payments-4}}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: logs, namespace: monitoring}
    spec:
      selector: {matchLabels: {app: logs}}
      template:
        metadata: {labels: {app: logs}}
        spec:
          tolerations: [{key: dedicated, value: payments}]
          containers: [{name: logs, resources: {requests: {cpu: 100m, memory: 256Mi}}}]
