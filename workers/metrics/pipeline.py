"""The pipeline's metrics and health, kept by observing a runtime."""

import time
from collections.abc import Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.schemas.outputs import Cause, Rejection
from bluffwatch.workers.telemetry import Observer

STALLED_SECONDS = 60


class Metrics(Observer):
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"bluffwatch_{name}", about, labels, registry=registry)

        def gauge(name: str, about: str, *labels: str) -> Gauge:
            return Gauge(f"bluffwatch_{name}", about, labels, registry=registry)

        self._events = counter("events", "Events accepted by intake.", "topic")
        self._rejected = counter("rejected", "Events rejected.", "cause")
        self._folded = counter("entries_folded", "Ledger entries folded.")
        self._outputs = counter("outputs", "Outputs acknowledged.", "topic")
        self._refused = counter("commits_refused", "Commits that the store refused.")
        self._lag = gauge("lag_records", "Records waiting to be read.", "topic", "partition")
        self._progress = gauge("last_progress_timestamp_seconds", "When work last went well.")
        self._latency = Histogram(
            "bluffwatch_event_latency_seconds", "From append to outputs.", registry=registry
        )
        for topic in INPUT_TOPICS:
            self._events.labels(topic)
        for cause in get_args(Cause):
            self._rejected.labels(cause)
        self._progressed = time.monotonic()
        self._obstacle: str | None = "starting"
        self._rebuilding: set[int] = set()

    def taken_in(self, topic: str, events: int) -> None:
        self._events.labels(topic).inc(events)

    def rejected(self, rejections: Sequence[Rejection]) -> None:
        for rejection in rejections:
            self._rejected.labels(rejection.cause).inc()

    def folded(self, entries: int) -> None:
        self._folded.inc(entries)

    def published(self, assessments: int, verdicts: int) -> None:
        self._outputs.labels("assessments").inc(assessments)
        self._outputs.labels("verdicts").inc(verdicts)

    def latency(self, seconds: float, events: int) -> None:
        self._latency.observe(seconds)

    def lag(self, topic: str, partition: int, records: int) -> None:
        self._lag.labels(topic, str(partition)).set(records)

    def lag_forgotten(self) -> None:
        self._lag.clear()

    def progressed(self) -> None:
        self._progressed = time.monotonic()
        self._progress.set_to_current_time()

    def commit_refused(self) -> None:
        self._refused.inc()

    def partition_lost(self, partition: int) -> None:
        self._rebuilding.discard(partition)

    def rebuilding(self, partition: int, active: bool) -> None:
        (self._rebuilding.add if active else self._rebuilding.discard)(partition)

    def ready(self, obstacle: str | None) -> None:
        self._obstacle = obstacle

    def why_unhealthy(self) -> str | None:
        quiet = time.monotonic() - self._progressed
        return f"no progress for {quiet:.0f} s" if quiet > STALLED_SECONDS else None

    def why_not_ready(self) -> str | None:
        rebuilding = "rebuilding state from the ledger" if self._rebuilding else None
        return self._obstacle or rebuilding or self.why_unhealthy()
