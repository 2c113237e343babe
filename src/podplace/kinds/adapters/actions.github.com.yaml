apiVersion: podplace.dev/v1
kind: PlacementAdapter
metadata:
  operator: GitHub Actions runners
  source: actions/actions-runner-controller
  placement: >-
    The runners and their listener, which keeps its Linux selector. In Kubernetes container mode,
    the pods that a runner makes for its jobs are out of reach.
  counts: >-
    `minRunners`, and one listener.
spec:
  group: actions.github.com
  kinds: {AutoscalingRunnerSet: spec}
  pods:
    - name: runner
      template: template
      labels: &labels
        actions.github.com/scale-set-name: "{object}"
        app.kubernetes.io/component: runner
      replicas: minRunners
      count: {default: 0}
    - &listener
      name: listener
      when: {listenerTemplate: true}
      template: listenerTemplate
      labels: {<<: *labels, app.kubernetes.io/component: runner-scale-set-listener}
      alongside: {containers: [{name: listener}]} # The schema wants the field; this patches nothing.
      defaults: {nodeSelector: {kubernetes.io/os: linux}}
      emptyIsSet: [nodeSelector]
      count: {default: 1}
    - <<: *listener
      when: {listenerTemplate: false}
      # Any template replaces the controller's own grace period.
      alongside: {containers: [{name: listener}], terminationGracePeriodSeconds: 60}
    - name: job
      when: {template.spec.containers: ACTIONS_RUNNER_CONTAINER_HOOKS}
      fields: {}
      unreachable: the runner's container hook makes these pods at run time
