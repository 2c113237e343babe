apiVersion: ceph.rook.io/v1
kind: CephCluster
metadata: {name: ceph, namespace: shop}
spec:
  mon: {count: 3}
  mgr: {count: 2}
  resources:
    mon: {requests: {memory: 1Gi}}
  placement:
    all:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: role, operator: In, values: [storage]}
                - key: capacity
                  operator: NotIn
                  values:
                    - spot
                - key: dedicated
                  operator: In
                  values:
                    - platform
      tolerations:
        - {key: storage, operator: Exists}
    mgr:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions:
                - {key: disk, operator: In, values: [ssd]}
                - key: capacity
                  operator: NotIn
                  values:
                    - spot
                - key: dedicated
                  operator: In
                  values:
                    - platform
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: rook-ceph-mgr
          nodeTaintsPolicy: Honor
    mon:
      tolerations:
        - key: dedicated
          operator: Equal
          value: platform
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: rook-ceph-mon
          nodeTaintsPolicy: Honor
  storage:
    storageClassDeviceSets:
      - name: fast
        count: 6
        volumeClaimTemplates: []
        resources: {requests: {memory: 3Gi}}
        placement:
          tolerations:
            - key: dedicated
              operator: Equal
              value: platform
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: topology.kubernetes.io/zone
              whenUnsatisfiable: ScheduleAnyway
              labelSelector:
                matchLabels:
                  app: rook-ceph-osd
                  ceph.rook.io/DeviceSet: fast
              nodeTaintsPolicy: Honor
---
apiVersion: ceph.rook.io/v1
kind: CephFilesystem
metadata: {name: shared, namespace: shop}
spec:
  metadataPool: {}
  dataPools: []
  metadataServer:
    activeCount: 2
    activeStandby: true
    placement:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: capacity
              operator: NotIn
              values:
              - spot
            - key: dedicated
              operator: In
              values:
              - platform
      tolerations:
      - key: dedicated
        operator: Equal
        value: platform
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: rook-ceph-mds
            rook_file_system: shared
        nodeTaintsPolicy: Honor
---
apiVersion: ceph.rook.io/v1
kind: CephObjectStore
metadata: {name: buckets, namespace: shop}
spec:
  gateway:
    port: 80
    instances: 2
    placement:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
          - matchExpressions:
            - key: capacity
              operator: NotIn
              values:
              - spot
            - key: dedicated
              operator: In
              values:
              - platform
      tolerations:
      - key: dedicated
        operator: Equal
        value: platform
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app: rook-ceph-rgw
            rook_object_store: buckets
        nodeTaintsPolicy: Honor
