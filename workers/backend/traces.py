"""What was understood of the spans that came, over all partitions."""

from bluffwatch.schemas.reports.traces import TraceReport
from bluffwatch.streams.traces.results import REPORT, REPORT_KEY, merged
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.backend.teams import TeamState


def understood(state: StoredState) -> TraceReport:
    """Spans are counted before their peer is known, so teams get only what their agents did."""
    packed = (state.cells(partition, [REPORT_KEY])[0] for partition in range(state.partitions))
    report = merged([REPORT.decode(each) for each in packed if each is not None])
    if not isinstance(state, TeamState):
        return report
    agents = {name: agent for name, agent in report.agents.items() if state.holds(name)}
    return TraceReport(
        calls=sum(sum(agent.tools.values()) for agent in agents.values()),
        claims=sum(agent.claims for agent in agents.values()),
        agents=agents,
    )
