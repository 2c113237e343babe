- KubeDescheduler shop/cluster:
    pods: 1
    unchecked: ['its pods, which were not read: it has no placement fields']
    warnings: [spread-without-labels, out-of-reach]
