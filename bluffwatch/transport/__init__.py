"""How the client, the subscriber and the workers reach a server or Kafka."""
