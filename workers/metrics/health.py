"""Liveness and readiness, from the signs of life that a loop gives."""

import time
from collections.abc import Callable
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

from bluffwatch.streams.fold.header import EPOCH
from bluffwatch.workers.metrics import catalogue

# A loop that is silent for this long is stuck, and a restart may help.
STUCK_SECONDS = 60
# A loop that runs but gets nothing done for this long is not ready.
STALLED_SECONDS = 20


class Health:
    """A loop that waits for Kafka or Redis is alive and not ready: a restart would not help it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._heard = self._progressed = clock()
        self._obstacle: str | None = "starting"

    def heard(self) -> None:
        self._heard = self._clock()

    def progressed(self) -> None:
        self._heard = self._progressed = self._clock()

    def obstructed(self, obstacle: str | None) -> None:
        self._obstacle = obstacle
        self.heard()

    def why_unhealthy(self) -> str | None:
        silent = self._clock() - self._heard
        return f"stuck: no sign of life for {silent:.0f} s" if silent > STUCK_SECONDS else None

    def why_not_ready(self) -> str | None:
        idle = self._clock() - self._progressed
        stalled = f"stalled: no progress for {idle:.0f} s" if idle > STALLED_SECONDS else None
        return self.why_unhealthy() or self._obstacle or stalled


CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class ProcessMetrics:
    def __init__(self, health: Health | None = None) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.health = health or Health()
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        catalogue.BUILD.gauge(self.registry).labels(version("bluffwatch"), EPOCH).set(1)
        catalogue.READY.gauge(self.registry).set_function(lambda: not self.why_not_ready())

    def exposition(self) -> tuple[bytes, str]:
        """The body and the content type of /metrics. It may wait a few seconds for a census."""
        return generate_latest(self.registry), CONTENT_TYPE

    def why_unhealthy(self) -> str | None:
        return self.health.why_unhealthy()

    def why_not_ready(self) -> str | None:
        return self.health.why_not_ready()
