"""Every metric, defined once. docs/metrics.md is written from this."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from prometheus_client import CollectorRegistry, Counter, Gauge
from prometheus_client.core import GaugeMetricFamily

Type = Literal["counter", "gauge", "histogram"]


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    type: Type
    about: str
    labels: tuple[str, ...]

    def counter(self, registry: CollectorRegistry) -> Counter:
        return Counter(self.name, self.about, self.labels, registry=registry)

    def gauge(self, registry: CollectorRegistry) -> Gauge:
        return Gauge(self.name, self.about, self.labels, registry=registry)

    def family(self) -> GaugeMetricFamily:
        """A gauge whose series are made anew at each scrape."""
        return GaugeMetricFamily(self.name, self.about, labels=self.labels)


# A figure with no data is None, and has no series.
Sample = tuple[Metric, tuple[str, ...], float | None]


def families(samples: Iterable[Sample]) -> Iterable[GaugeMetricFamily]:
    found: dict[str, GaugeMetricFamily] = {}
    for metric, labels, value in samples:
        if value is not None:
            if metric.name not in found:
                found[metric.name] = metric.family()
            found[metric.name].add_metric(labels, value)
    return found.values()


class Section(list[Metric]):
    def add(self, kind: Type, name: str, about: str, *labels: str) -> Metric:
        self.append(Metric(f"bluffwatch_{name}", kind, about, labels))
        return self[-1]


PIPELINE, SERVER, FLEET, PEER, NOTIFIER = (Section() for _ in range(5))
SECTIONS = {
    "Pipeline": PIPELINE,
    "Server": SERVER,
    "Fleet": FLEET,
    "Peers": PEER,
    "Notifier": NOTIFIER,
}

BUILD = PIPELINE.add("gauge", "build_info", "Always 1.", "version", "epoch")
READY = PIPELINE.add("gauge", "ready", "1 while /readyz answers 200.")
EVENTS = PIPELINE.add("counter", "events_total", "Events that intake accepted.", "topic")
REJECTED = PIPELINE.add(
    "counter", "rejected_total", "Events that intake or the fold rejected.", "cause"
)
FOLDED = PIPELINE.add(
    "counter", "entries_folded_total", "Ledger entries folded, with repeats and rebuilds."
)
OUTPUTS = PIPELINE.add("counter", "outputs_total", "Assessments and verdicts published.", "topic")
LATENCY = PIPELINE.add(
    "histogram",
    "event_latency_seconds",
    "From an event's append to the publication of its assessment and verdicts. "
    "Each event of a batch counts as the batch's oldest.",
)
LAG = PIPELINE.add(
    "gauge",
    "lag_records",
    "Records that wait in an input or ledger partition that this worker reads.",
    "topic",
    "partition",
)
PROGRESS = PIPELINE.add(
    "gauge",
    "last_progress_timestamp_seconds",
    "When a turn of work last ended well or found nothing to do. Absent before the first.",
)
COMMIT = PIPELINE.add(
    "histogram", "commit_duration_seconds", "Time that a commit to Redis or SQLite takes."
)
REFUSED = PIPELINE.add(
    "counter",
    "commits_refused_total",
    "Commits that the store refused, for another owner or offset. The state is then loaded again.",
)
OWNED = PIPELINE.add("gauge", "partitions_owned", "Ledger partitions that this process folds.")
REBUILDING = PIPELINE.add(
    "gauge", "partitions_rebuilding", "Ledger partitions that it is rebuilding from the ledger."
)
PARTITIONS = PIPELINE.add(
    "gauge", "ledger_partitions", "Partitions of the ledger. Absent until it has owned one."
)

REQUESTS_REFUSED = SERVER.add(
    "counter",
    "requests_refused_total",
    "HTTP requests that a server refused whole. Their events count in no other metric.",
    "route",
    "cause",
)
REVIEWS = SERVER.add(
    "gauge", "reviews_waiting", "Drawn claims that have waited over an hour for a trusted outcome."
)
OLDEST_REVIEW = SERVER.add(
    "gauge",
    "oldest_review_timestamp_seconds",
    "The hour in which the oldest of them was made. Absent when there is none.",
)
RESOLVER_OUTCOMES = SERVER.add(
    "gauge", "resolver_outcomes", "Outcomes that it has given.", "resolver_id"
)
RESOLVER_PASSES = SERVER.add(
    "gauge",
    "resolver_pass_ratio",
    "The share of its outcomes that is true, over the span `lifetime` or `recent`.",
    "resolver_id",
    "span",
)
RESOLVER_JUMP = SERVER.add(
    "gauge",
    "resolver_pass_rate_jump",
    "1 while its recent pass rate is far from its earlier one.",
    "resolver_id",
)
RESOLVER_AGREES = SERVER.add(
    "gauge",
    "resolver_agreement_ratio",
    "How often it agrees with spot checks that found a claim `true`, or `false`: "
    "the `estimate`, and the `low` and `high` ends of its 95% interval.",
    "resolver_id",
    "truth",
    "bound",
)
SPANS = SERVER.add("gauge", "spans", "Spans that have come.")
SPANS_WAITING = SERVER.add("gauge", "spans_waiting", "Spans that wait for the rest of their trace.")
SPANS_PASSED_OVER = SERVER.add(
    "gauge", "spans_passed_over", "Spans and evaluations that gave no event.", "reason"
)

STATUSES = FLEET.add(
    "gauge", "peers_by_status", "Peers, by their one status.", "partition", "team", "status"
)
PEERS = FLEET.add(
    "gauge", "peers", "Peers, by their calibration verdict.", "partition", "team", "verdict"
)
RETIRED = FLEET.add(
    "gauge",
    "peers_retired",
    "Retired peers. They count only here and by status.",
    "partition",
    "team",
)
ALERTING = FLEET.add(
    "gauge",
    "peers_alerting",
    "Peers with a warning or critical alert of this kind.",
    "partition",
    "team",
    "kind",
)
FIRING = FLEET.add(
    "gauge", "alerts_firing", "Alerts that fire.", "partition", "team", "kind", "severity"
)
ACKNOWLEDGED = FLEET.add(
    "gauge",
    "alerts_acknowledged",
    "Those of them that are acknowledged.",
    "partition",
    "team",
    "kind",
    "severity",
)
UNACKNOWLEDGED = FLEET.add(
    "gauge",
    "peers_unacknowledged",
    "Peers with a warning or critical alert of this kind that is not acknowledged.",
    "partition",
    "team",
    "kind",
)
LOW_ON_STAKE = FLEET.add(
    "gauge", "peers_low_on_stake", "Peers whose stake balance is low.", "partition", "team"
)
CLAIMS = FLEET.add(
    "gauge",
    "claims",
    "Claims, each in one state: decided, open, overdue or expired. "
    "The share that is decided is the resolution coverage.",
    "partition",
    "team",
    "state",
)
DECISIONS = FLEET.add(
    "gauge",
    "decisions",
    "Claims that stated a confidence (`assessed`), those `approved`, those of them "
    "with an outcome (`approved_checked`), and those that were false (`approved_wrong`).",
    "partition",
    "team",
    "stage",
)
TARGET = FLEET.add(
    "gauge",
    "target_error_ratio",
    "The most error that the policy allows among approved claims.",
    "partition",
    "team",
    "critical",
)
UNMATCHED = FLEET.add(
    "gauge", "unmatched_resolutions", "Resolutions whose claim has not come.", "partition", "team"
)
UNLISTED = FLEET.add(
    "gauge",
    "peers_unlisted_in_trouble",
    "Peers with an unacknowledged warning or critical alert that the cap leaves without series "
    "of their own.",
    "partition",
    "team",
)
CLOCK = FLEET.add(
    "gauge",
    "clock_timestamp_seconds",
    "The fold's clock, which runs its timers: the time that every input has been read through.",
    "partition",
)
POLICY = FLEET.add("gauge", "policy_info", "Always 1.", "partition", "policy_version")

PEER_INFO = PEER.add(
    "gauge",
    "peer_info",
    "Always 1.",
    "peer_id",
    "team",
    "verdict",
    "pattern",
    "capability_verdict",
    "status",
)
PEER_ALERTS = PEER.add(
    "gauge",
    "peer_alerts_firing",
    "The peer's alerts that fire. Absent where there are none.",
    "peer_id",
    "team",
    "partition",
    "kind",
    "severity",
)
PEER_ACKNOWLEDGED = PEER.add(
    "gauge",
    "peer_alerts_acknowledged",
    "Those of them that are acknowledged. Absent where there are none.",
    *PEER_ALERTS.labels,
)
PEER_CLAIMS = PEER.add("gauge", "peer_claims", "Claims that it has made.", "peer_id", "team")
PEER_SCORED = PEER.add(
    "gauge", "peer_scored_claims", "Claims that have been scored.", "peer_id", "team"
)
PEER_COVERAGE = PEER.add(
    "gauge", "peer_coverage_ratio", "The share of its claims that is decided.", "peer_id", "team"
)
PEER_CONFIDENCE = PEER.add(
    "gauge",
    "peer_mean_confidence_ratio",
    "Lifetime mean of its stated confidence.",
    "peer_id",
    "team",
)
PEER_ACCURACY = PEER.add(
    "gauge",
    "peer_accuracy_ratio",
    "Lifetime share of its claims that were true.",
    "peer_id",
    "team",
)
PEER_BRIER = PEER.add("gauge", "peer_brier_score", "Lifetime Brier score.", "peer_id", "team")
PEER_ECE = PEER.add(
    "gauge",
    "peer_calibration_error_ratio",
    "Lifetime expected calibration error.",
    "peer_id",
    "team",
)
PEER_DECISIONS = PEER.add(
    "gauge", "peer_decisions", "Its part of `bluffwatch_decisions`.", "peer_id", "team", "stage"
)
PEER_UNDECLARED = PEER.add(
    "gauge",
    "peer_undeclared_capabilities",
    "Capabilities used and not declared.",
    "peer_id",
    "team",
)
PEER_STAKE = PEER.add(
    "gauge",
    "peer_stake_left_ratio",
    "The share of its grant that it has not lost. Absent with no grant.",
    "peer_id",
    "team",
)
PEER_STAKE_LOW = PEER.add(
    "gauge",
    "peer_stake_low",
    "1 while its stake balance is low. Absent with no grant.",
    "peer_id",
    "team",
)

DELIVERIES = NOTIFIER.add(
    "counter", "webhook_attempts_total", "Requests sent.", "endpoint", "result"
)
QUEUED = NOTIFIER.add("gauge", "webhook_queued", "Verdicts that wait to be sent.", "endpoint")
OLDEST = NOTIFIER.add(
    "gauge",
    "webhook_oldest_queued_seconds",
    "How long the oldest of them has waited, or 0.",
    "endpoint",
)
DISABLED = NOTIFIER.add(
    "gauge", "webhook_disabled", "1 once the endpoint has answered 410.", "endpoint"
)
SOURCE_UP = NOTIFIER.add(
    "gauge", "webhook_source_up", "1 while the endpoint's verdicts can be read.", "endpoint"
)
