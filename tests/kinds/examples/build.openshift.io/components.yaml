- BuildConfig shop/web:
    pods: 1
    requests:
      build: {memory: 3Gi}
