"""The fleet's and the peers' series, made from a census at each scrape."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple, get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bluffwatch.schemas.fields import Kind, Severity, UncertaintyVerdict
from bluffwatch.schemas.outputs import PEER_STATUSES
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.fold.reports import summarise
from bluffwatch.streams.stakes import Account
from bluffwatch.workers.metrics import catalogue as metric
from bluffwatch.workers.metrics.catalogue import Sample
from bluffwatch.workers.metrics.census import Census, CensusScheduler

_STAGES = ("assessed", "approved", "approved_checked", "approved_wrong")


class FleetCollector(Collector):
    def __init__(self, scheduler: CensusScheduler) -> None:
        self._scheduler = scheduler
        # Cached by the peer's packed state: figures are slow to compute, and seldom change.
        self._known: dict[tuple[bytes, str], _Listed] = {}

    def collect(self) -> Iterable[GaugeMetricFamily]:
        samples: list[Sample] = []
        known, listed = self._known, {}
        for number, census in self._scheduler.ask().items():
            partition, version = str(number), policy_version(census.policy)
            samples += _of_partition(partition, census, version)
            for packed in census.listed:
                key = (packed, version)
                listed[key] = known.get(key) or _listed(packed, partition, census.policy)
                samples += listed[key].samples_at(census.clock)
        self._known = listed
        return metric.families(samples)


def _of_partition(partition: str, census: Census, version: str) -> Iterator[Sample]:
    for team in census.teams:
        yield from of_team(partition, team, census)
        if census.unlisted[team] or not team:
            yield metric.UNLISTED, (partition, team), census.unlisted[team]
    yield metric.CLOCK, (partition,), None if census.clock == BEFORE_ALL else census.clock / 1000
    yield metric.POLICY, (partition, version), 1


def of_team(partition: str, team: str, census: Census) -> Iterator[Sample]:
    """A named team has no series of zeros, as each partition would repeat them for each team."""
    for each, labels, total in _counts(census.teams[team]):
        if total or not team:
            yield each, (partition, team, *labels), total
    policy = census.policy.for_team(team or None)
    yield metric.TARGET, (partition, team, "false"), policy.target_error_rate
    yield metric.TARGET, (partition, team, "true"), policy.critical_target_error_rate


def _counts(counts: Counter[str]) -> Iterator[Sample]:
    for verdict in get_args(UncertaintyVerdict):
        # NO_UNCERTAINTY_EXPRESSED is a verdict on a claim, so it gets no series of zeros.
        if (peers := counts[f"verdict:{verdict}"]) or verdict != "NO_UNCERTAINTY_EXPRESSED":
            yield metric.PEERS, (verdict,), peers
    for kind in get_args(Kind):
        yield metric.ALERTING, (kind,), counts[f"alerting:{kind}"]
        yield metric.UNACKNOWLEDGED, (kind,), counts[f"unacknowledged:{kind}"]
    for kind, severity in product(get_args(Kind), get_args(Severity)):
        yield metric.FIRING, (kind, severity), counts[f"firing:{kind}:{severity}"]
        yield metric.ACKNOWLEDGED, (kind, severity), counts[f"acknowledged:{kind}:{severity}"]
    states = {state: counts[state] for state in ("decided", "overdue", "expired")}
    states["open"] = counts["claims"] - sum(states.values())
    for state, claims in states.items():
        yield metric.CLAIMS, (state,), claims
    for status in PEER_STATUSES:
        yield metric.STATUSES, (status,), counts[f"status:{status}"]
    for stage in _STAGES:
        yield metric.DECISIONS, (stage,), counts[stage]
    yield metric.RETIRED, (), counts["status:retired"]
    yield metric.UNMATCHED, (), counts["unmatched"]
    yield metric.LOW_ON_STAKE, (), counts["low_stakes"]


class _Listed(NamedTuple):
    # The peer's id and team.
    name: tuple[str, str]
    samples: list[Sample]
    # A balance renews with time, while the peer's stored state stays the same.
    stakes: Account

    def samples_at(self, clock: int) -> Iterator[Sample]:
        yield from self.samples
        if self.samples and self.stakes.granted:
            yield metric.PEER_STAKE, self.name, self.stakes.left(clock) / self.stakes.granted
            yield metric.PEER_STAKE_LOW, self.name, self.stakes.is_low(clock)


def _listed(packed: bytes, partition: str, policy: Policy) -> _Listed:
    peer = decode_peer(packed)
    name = (peer.peer_id, policy.team_of(peer.peer_id) or "")
    samples = _of_peer(peer, name, partition, policy.for_peer(peer.peer_id))
    return _Listed(name, list(samples), peer.stakes)


def _of_peer(peer: Peer, name: tuple[str, str], partition: str, policy: Policy) -> Iterator[Sample]:
    if peer.retired_at is not None:
        return
    summary = summarise(peer, policy)
    verdicts = (summary.verdict, summary.pattern or "", summary.capability_verdict or "")
    yield metric.PEER_INFO, (*name, *verdicts, summary.status), 1
    firing = peer.alerts.firing.values()
    known = [alert for alert in firing if alert.acknowledged]
    for each, alerts in ((metric.PEER_ALERTS, firing), (metric.PEER_ACKNOWLEDGED, known)):
        totals = Counter((alert.finding.kind, alert.finding.severity) for alert in alerts)
        for labels, total in totals.items():
            yield each, (*name, partition, *labels), total
    yield metric.PEER_CLAIMS, name, summary.claims
    yield metric.PEER_SCORED, name, summary.resolved
    if summary.claims:
        yield metric.PEER_COVERAGE, name, sum(peer.book.decided) / summary.claims
    yield metric.PEER_CONFIDENCE, name, summary.mean_confidence
    yield metric.PEER_ACCURACY, name, summary.accuracy
    yield metric.PEER_BRIER, name, summary.brier
    yield metric.PEER_ECE, name, summary.ece
    decisions = peer.decisions.counts(policy)
    for stage in _STAGES:
        yield metric.PEER_DECISIONS, (*name, stage), decisions.get(stage, 0)
    if summary.capability_verdict is not None:
        yield metric.PEER_UNDECLARED, name, len(summary.undeclared)
