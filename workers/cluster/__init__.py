"""The cluster runtime: the log in Kafka, the state in Redis."""
