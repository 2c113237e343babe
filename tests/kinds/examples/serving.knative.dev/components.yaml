- Service shop/web:
    pods: 1
    requests:
      main: {cpu: 250m}
      queue-proxy: {cpu: 25m}
    warnings: [spread-without-labels, out-of-reach]
