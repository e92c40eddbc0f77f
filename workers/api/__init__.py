"""The HTTP API, in front of either the embedded runtime or a cluster."""
