"""A server's series for what spans the partitions, read from stored state at each scrape."""

from collections.abc import Collection, Iterable, Iterator

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bluffwatch.schemas.reports.reviews import ResolverRecord
from bluffwatch.schemas.reports.traces import REASONS
from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.streams.fold.header import decode_header
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.reads.reviews import review_backlog
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.metrics import catalogue as metric
from bluffwatch.workers.metrics.catalogue import Sample
from bluffwatch.workers.metrics.census import count
from bluffwatch.workers.metrics.fleet import of_team
from bluffwatch.workers.metrics.health import CONTENT_TYPE

# Readers see the metrics. A count that moved with each draw would tell an agent of its own.
_REVIEWS_COUNT_AFTER_SECONDS = 3600


class StoredCollector(Collector):
    def __init__(self, backend: DirectBackend) -> None:
        self._backend = backend

    def collect(self) -> Iterable[GaugeMetricFamily]:
        try:
            return metric.families(self._backend.ask(lambda fleet: list(_samples(fleet))))
        except (Failure, LedgerError):
            return ()  # /readyz says why. An empty queue would be a false all-clear.


def team_exposition(state: StoredState, teams: Collection[str]) -> tuple[bytes, str]:
    """The body and the content type of /metrics with only some teams' part of the fleet series."""
    samples: list[Sample] = []
    for partition in range(state.partitions):
        if (header := state.header(partition)) is not None:
            census = count(decode_header(header))
            for team in sorted(census.teams.keys() & teams):
                samples += of_team(str(partition), team, census)
    return generate_latest(_Fixed(samples)), CONTENT_TYPE


class _Fixed(Collector):
    def __init__(self, samples: Iterable[Sample]) -> None:
        self._families = metric.families(samples)

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return self._families


def _samples(fleet: Fleet) -> Iterator[Sample]:
    waiting, oldest = review_backlog(fleet.state, _REVIEWS_COUNT_AFTER_SECONDS)
    yield metric.REVIEWS, (), waiting
    # To the hour, since the exact time would name the claim.
    yield metric.OLDEST_REVIEW, (), None if oldest is None else oldest.timestamp() // 3600 * 3600
    for record in fleet.resolvers().resolvers:
        yield from _of_resolver(record)
    traces = fleet.traces()
    yield metric.SPANS, (), traces.spans
    yield metric.SPANS_WAITING, (), traces.waiting
    for reason in REASONS:
        yield metric.SPANS_PASSED_OVER, (reason,), traces.passed_over.get(reason, 0)


def _of_resolver(record: ResolverRecord) -> Iterator[Sample]:
    name = record.resolver_id or ""
    yield metric.RESOLVER_OUTCOMES, (name,), record.outcomes
    yield metric.RESOLVER_PASSES, (name, "lifetime"), record.pass_rate
    yield metric.RESOLVER_PASSES, (name, "recent"), record.recent_pass_rate
    yield metric.RESOLVER_JUMP, (name,), record.jump
    for truth, found in (("true", record.agrees_when_true), ("false", record.agrees_when_false)):
        if found is not None:
            bounds = {"estimate": found.value, "low": found.low, "high": found.high}
            for bound, value in bounds.items():
                yield metric.RESOLVER_AGREES, (name, truth, bound), value
