# For each example that has no policy.yaml of its own. It uses all four placement fields.
pool: dedicated=platform
avoidPools: [capacity=spot]
topologySpreadConstraints:
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
