"""The shell: everything that touches Kafka, Redis, SQLite, HTTP, files or a terminal."""
