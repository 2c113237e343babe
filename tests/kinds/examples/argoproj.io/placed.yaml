apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web, namespace: shop}
spec:
  replicas: 4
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
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: report, namespace: shop}
spec:
  entrypoint: all
  templates:
    - name: all
      nodeSelector:
        disk: ssd
        dedicated: platform
      dag:
        tasks:
          - {name: sum, template: sum}
    - name: sum
      container: {image: app, resources: {requests: {memory: 3Gi}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - key: capacity
                operator: NotIn
                values:
                  - spot
  nodeSelector:
    dedicated: platform
  tolerations:
    - key: dedicated
      operator: Equal
      value: platform
---
apiVersion: argoproj.io/v1alpha1
kind: EventBus
metadata: {name: default, namespace: shop}
spec:
  jetstream:
    version: latest
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: capacity
              operator: NotIn
              values:
              - spot
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
---
apiVersion: argoproj.io/v1alpha1
kind: Sensor
metadata: {name: orders, namespace: shop}
spec:
  triggers:
    - template:
        name: report
        argoWorkflow: {operation: submit}
    - template:
        name: ship
        k8s:
          source:
            resource:
              apiVersion: batch/v1
              kind: Job
              spec:
                template:
                  spec:
                    containers: [{name: main, image: app}]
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
  template:
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - key: capacity
                  operator: NotIn
                  values:
                    - spot
    nodeSelector:
      dedicated: platform
    tolerations:
      - key: dedicated
        operator: Equal
        value: platform
