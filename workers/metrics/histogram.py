"""A histogram that takes a whole batch's events in one observation, as the library's cannot."""

from bisect import bisect_left
from itertools import accumulate
from threading import Lock

from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

from bluffwatch.workers.metrics.catalogue import Metric

_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 3600.0)


class WeightedHistogram(Collector):
    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._counts = [0] * (len(_BOUNDS) + 1)
        self._sum = 0.0
        self._lock = Lock()

    def observe(self, seconds: float, weight: int = 1) -> None:
        # The broker's clock may run ahead of ours.
        seconds = max(0.0, seconds)
        with self._lock:
            self._counts[bisect_left(_BOUNDS, seconds)] += weight
            self._sum += seconds * weight

    def collect(self) -> list[HistogramMetricFamily]:
        with self._lock:
            buckets = list(zip([*map(str, _BOUNDS), "+Inf"], accumulate(self._counts), strict=True))
            return [
                HistogramMetricFamily(self._metric.name, self._metric.about, buckets, self._sum)
            ]
