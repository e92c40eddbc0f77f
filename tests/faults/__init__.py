"""Several workers under load on real Kafka and Redis, seeded faults, and a judge."""
