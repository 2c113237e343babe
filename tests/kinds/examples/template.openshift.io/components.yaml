- Template shop/web ([0]):
    pods: 0
    unchecked: ['its pods, which were not read: it is inside a Template, so run `oc process` first']
    warnings: [spread-without-labels, out-of-reach]
