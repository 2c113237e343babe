- SparkApplication shop/report (driver):
    pods: 1
    requests:
      spark-kubernetes-driver: {memory: 1408Mi, cpu: '1'}
    warnings: [spread-without-labels]
- SparkApplication shop/report (executor):
    pods: 3
    requests:
      spark-kubernetes-executor: {memory: 4505Mi, cpu: '1'}
    warnings: [spread-without-labels]
