- Kafka shop/bus (kafka): {pods: 0}
- KafkaNodePool shop/follows:
    pods: 3
    requests:
      main: {memory: 3Gi}
- KafkaNodePool shop/own: {pods: 3}
