"""What comes out of the join: events, and the counts of what was understood."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from bluffwatch.schemas.events import Event
from bluffwatch.schemas.events.spans import PassedOver, Reading, Sender
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.traces import TracedAgent, TraceReport
from bluffwatch.streams.base.cells import CellKind, Cells
from bluffwatch.streams.base.times import to_datetime

MAX_AGENTS_LISTED = 100
MAX_NAMES_LISTED = 20

REPORT = CellKind("W", TraceReport)
REPORT_KEY = REPORT.key("", "report")

K = TypeVar("K", bound=str)


class Derived(Struct, gc=False):
    """An event, when its span came, and from whom. One with a `refusal` must not be folded."""

    event: Event
    time: int
    sender: Sender
    refusal: str | None = None


@dataclass(slots=True)
class Results:
    """What the rules work with, and what they add to. It does not outlast a commit."""

    cells: Cells
    policy: Policy
    events: list[Derived] = field(default_factory=list)
    _report: TraceReport | None = None

    @property
    def report(self) -> TraceReport:
        if self._report is None:
            self._report = self.cells.get(REPORT, REPORT_KEY) or TraceReport()
            self.cells.put(REPORT_KEY, self._report)
        return self._report

    def pass_over(self, why: PassedOver, count: int = 1) -> None:
        add_counts(self.report.passed_over, {why: count})

    def note_reading(self, reading: Reading) -> None:
        report = self.report
        report.spans += reading.spans
        add_counts(report.passed_over, reading.passed_over)
        for name, count in reading.dialects.items():
            count_recent(report.dialects, name, count)

    def agent(self, peer_id: str) -> TracedAgent:
        agents = self.report.agents
        agent = agents[peer_id] = agents.pop(peer_id) if peer_id in agents else TracedAgent()
        if len(agents) > MAX_AGENTS_LISTED:
            del agents[next(iter(agents))]
        return agent


def unlist_agent(cells: Cells, peer_id: str) -> None:
    report = cells.get(REPORT, REPORT_KEY)
    if report and report.agents.pop(peer_id, None):
        cells.put(REPORT_KEY, report)


def count_recent(counts: dict[str, int], name: str, count: int = 1) -> None:
    """The name that was counted longest ago makes way."""
    counts[name] = counts.pop(name, 0) + count
    if len(counts) > MAX_NAMES_LISTED:
        del counts[next(iter(counts))]


def add_counts(total: dict[K, int], more: dict[K, int]) -> None:
    for name, count in more.items():
        total[name] = total.get(name, 0) + count


def merged(reports: list[TraceReport]) -> TraceReport:
    """The sum of several partitions' reports."""
    total = TraceReport()
    for report in reports:
        total.spans += report.spans
        total.calls += report.calls
        total.claims += report.claims
        total.outcomes += report.outcomes
        total.waiting += report.waiting
        add_counts(total.dialects, report.dialects)
        add_counts(total.evaluations, report.evaluations)
        add_counts(total.passed_over, report.passed_over)
        for peer_id, agent in report.agents.items():
            own = total.agents.setdefault(peer_id, TracedAgent())
            own.claims += agent.claims
            add_counts(own.tools, agent.tools)
    return total


def span_time(millis: int) -> datetime | None:
    return to_datetime(millis) if millis else None
