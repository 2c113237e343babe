# One template as the API server stored it: on its own, and as each route of 0.1.0 placed it.
export:
  metadata:
    annotations:
      podplace.dev/policies: old
      record.podplace.dev/podplace: "b=1\tp=mine\nb=1\tp=old\n- zone,In,a,b\t- size,Exists old,In,\n- zone,In,a,b node-role.kubernetes.io/control-plane,Exists\t- size,Exists old,In, node-role.kubernetes.io/control-plane,Exists\t- zone,In,a,b node-role.kubernetes.io/master,Exists\t- size,Exists old,In, node-role.kubernetes.io/master,Exists\nown||x||\tgone|Exists||NoExecute|0\nown||x||\tp|Equal|old||\tnode-role.kubernetes.io/control-plane|Exists|||\tnode-role.kubernetes.io/master|Exists|||\nnodeAffinity.preferredDuringSchedulingIgnoredDuringExecution {\"preference\":{\"matchExpressions\":[{\"key\":\"x\", \"operator\":\"In\", \"values\":[\"z\"]}]}, \"weight\":100}\tpodAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution {\"labelSelector\":{\"matchLabels\":{\"app\":\"db\"}}, \"namespaceSelector\":{}, \"topologyKey\":\"zone\"}"
    labels:
      app: app
  spec:
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - preference:
            matchExpressions:
            - key: disk
              operator: In
              values:
              - ssd
          weight: 5
        - preference:
            matchExpressions:
            - key: x
              operator: In
              values:
              - z
          weight: 100
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values:
              - a
              - b
            - key: node-role.kubernetes.io/control-plane
              operator: Exists
          - matchExpressions:
            - key: size
              operator: Exists
            - key: old
              operator: In
              values:
              - ''
            - key: node-role.kubernetes.io/control-plane
              operator: Exists
          - matchExpressions:
            - key: zone
              operator: In
              values:
              - a
              - b
            - key: node-role.kubernetes.io/master
              operator: Exists
          - matchExpressions:
            - key: size
              operator: Exists
            - key: old
              operator: In
              values:
              - ''
            - key: node-role.kubernetes.io/master
              operator: Exists
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              app: db
          namespaceSelector: {}
          topologyKey: zone
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    nodeSelector:
      b: '1'
      p: old
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: own
      value: x
    - key: p
      operator: Equal
      value: old
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
    - key: node-role.kubernetes.io/master
      operator: Exists
own:
  metadata:
    labels:
      app: app
  spec:
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - preference:
            matchExpressions:
            - key: disk
              operator: In
              values:
              - ssd
          weight: 5
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values:
              - a
              - b
          - matchExpressions:
            - key: size
              operator: Exists
            - key: old
              operator: In
              values:
              - ''
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    nodeSelector:
      b: '1'
      p: mine
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: own
      value: x
    - effect: NoExecute
      key: gone
      operator: Exists
      tolerationSeconds: 0
webhook:
  metadata:
    annotations:
      podplace.dev/admission-record: '{"after":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"preference":{"matchExpressions":[{"key":"disk","operator":"In","values":["ssd"]}]},"weight":5},{"preference":{"matchExpressions":[{"key":"x","operator":"In","values":["z"]}]},"weight":100}],"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"zone","operator":"In","values":["a","b"]},{"key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]},{"matchExpressions":[{"key":"size","operator":"Exists"},{"key":"old","operator":"In","values":[""]},{"key":"node-role.kubernetes.io/control-plane","operator":"Exists"}]},{"matchExpressions":[{"key":"zone","operator":"In","values":["a","b"]},{"key":"node-role.kubernetes.io/master","operator":"Exists"}]},{"matchExpressions":[{"key":"size","operator":"Exists"},{"key":"old","operator":"In","values":[""]},{"key":"node-role.kubernetes.io/master","operator":"Exists"}]}]}},"podAntiAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":[{"labelSelector":{"matchLabels":{"app":"db"}},"namespaceSelector":{},"topologyKey":"zone"}]}},"nodeSelector":{"b":"1","p":"old"},"tolerations":[{"key":"own","value":"x"},{"key":"p","operator":"Equal","value":"old"},{"key":"node-role.kubernetes.io/control-plane","operator":"Exists"},{"key":"node-role.kubernetes.io/master","operator":"Exists"}]},"apiVersion":"podplace.dev/v1","before":{"affinity":{"nodeAffinity":{"preferredDuringSchedulingIgnoredDuringExecution":[{"preference":{"matchExpressions":[{"key":"disk","operator":"In","values":["ssd"]}]},"weight":5}],"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"zone","operator":"In","values":["a","b"]}]},{"matchExpressions":[{"key":"size","operator":"Exists"},{"key":"old","operator":"In","values":[""]}]}]}}},"nodeSelector":{"b":"1","p":"mine"},"tolerations":[{"key":"own","value":"x"},{"effect":"NoExecute","key":"gone","operator":"Exists","tolerationSeconds":0}]}}'
      podplace.dev/policies: old
    labels:
      app: app
  spec:
    affinity:
      nodeAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
        - preference:
            matchExpressions:
            - key: disk
              operator: In
              values:
              - ssd
          weight: 5
        - preference:
            matchExpressions:
            - key: x
              operator: In
              values:
              - z
          weight: 100
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: zone
              operator: In
              values:
              - a
              - b
            - key: node-role.kubernetes.io/control-plane
              operator: Exists
          - matchExpressions:
            - key: size
              operator: Exists
            - key: old
              operator: In
              values:
              - ''
            - key: node-role.kubernetes.io/control-plane
              operator: Exists
          - matchExpressions:
            - key: zone
              operator: In
              values:
              - a
              - b
            - key: node-role.kubernetes.io/master
              operator: Exists
          - matchExpressions:
            - key: size
              operator: Exists
            - key: old
              operator: In
              values:
              - ''
            - key: node-role.kubernetes.io/master
              operator: Exists
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
        - labelSelector:
            matchLabels:
              app: db
          namespaceSelector: {}
          topologyKey: zone
    containers:
    - image: example.com/app:1
      imagePullPolicy: IfNotPresent
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    nodeSelector:
      b: '1'
      p: old
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - key: own
      value: x
    - key: p
      operator: Equal
      value: old
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
    - key: node-role.kubernetes.io/master
      operator: Exists
