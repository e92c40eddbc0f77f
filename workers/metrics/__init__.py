"""Prometheus metrics and health probes."""
