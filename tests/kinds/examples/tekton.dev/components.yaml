- PipelineRun shop/build:
    unchecked: [the requests of its steps and the claims of its workspaces, how many pods it makes]
- PipelineRun shop/build (task test):
    pods: 1
    requests:
      steps: {memory: 3Gi}
- PipelineRun shop/older:
    unchecked: [the requests of its steps and the claims of its workspaces, how many pods it makes]
- TaskRun shop/once:
    pods: 1
    unchecked: [the requests of its steps and the claims of its workspaces]
