"""What was understood of some spans, in sentences."""

from collections.abc import Mapping
from typing import TypeVar

from bluffwatch.schemas.reports.traces import REASONS, TracedAgent, TraceReport

K = TypeVar("K", bound=str)


def trace_lines(report: TraceReport, most_agents: int | None = None) -> list[str]:
    """Plain text, which holds the senders' own names."""
    agents = sorted(report.agents.items())
    doings = [f"Agent {name}: {_doings(agent)}." for name, agent in agents[:most_agents]]
    if not (report.spans or report.evaluations):
        # A team's report has only its agents.
        return doings or ["No spans have come."]
    found = (_some(report.calls, "tool call"), _some(report.claims, "claim"))
    lines = [
        f"{_some(report.spans, 'span')} gave {', '.join(found)} and "
        f"{_some(report.outcomes, 'outcome')}."
    ]
    if report.dialects:
        lines.append(f"Dialects: {_listed(report.dialects)}.")
    lines += doings
    if most_agents is not None and len(agents) > most_agents:
        lines.append(f"And {_some(len(agents) - most_agents, 'more agent')}.")
    if report.evaluations:
        lines.append(f"Evaluations: {_listed(report.evaluations)}.")
    if report.waiting:
        lines.append(f"Waiting for the rest of their trace: {report.waiting:,}.")
    passed = sorted(report.passed_over.items(), key=lambda each: -each[1])
    return lines + [f"Passed over {count:,}: {REASONS[why]}." for why, count in passed]


def _doings(agent: TracedAgent) -> str:
    parts = [_listed(agent.tools), _some(agent.claims, "claim") if agent.claims else ""]
    return "; ".join(filter(None, parts))


def _listed(counts: Mapping[K, int]) -> str:
    ranked = sorted(counts.items(), key=lambda each: (-each[1], each[0]))
    return ", ".join(f"{name} ({count:,})" for name, count in ranked)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
