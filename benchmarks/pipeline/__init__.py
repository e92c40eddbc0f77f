"""The whole pipeline on real Kafka and Redis, beside its rivals."""
