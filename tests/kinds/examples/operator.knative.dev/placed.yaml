apiVersion: operator.knative.dev/v1beta1
kind: KnativeServing
metadata: {name: serving, namespace: shop}
spec:
  high-availability: {replicas: 2}
  workloads:
  - name: net-istio-controller
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: activator
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: autoscaler
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: autoscaler-hpa
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: controller
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: webhook
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: storage-version-migration-serving-
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: cleanup-serving-
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: net-istio-webhook
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: net-kourier-controller
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
  - name: 3scale-kourier-gateway
    nodeSelector:
      dedicated: platform
    tolerations:
    - key: dedicated
      operator: Equal
      value: platform
