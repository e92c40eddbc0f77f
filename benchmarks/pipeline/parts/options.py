"""What claims' words cost to keep, and what spot checks add."""

from benchmarks.pipeline.contenders import WITHOUT_WORDS
from benchmarks.pipeline.cost import Entrant, side_by_side
from benchmarks.pipeline.report import TIMES, Row, figure
from benchmarks.pipeline.run import Run

_POLICIES = ("", WITHOUT_WORDS, "spot_check_rate = 0.05")


def options(run: Run) -> list[Row]:
    costs = side_by_side([Entrant(run.short_script, policy=each) for each in _POLICIES])
    rows = []
    for policy, cost in zip(_POLICIES, costs, strict=True):
        rows.append(Row(f"`{policy}`" if policy else "The default policy", cost.total, str(cost)))
        if policy:
            rows.append(figure("… over the default", cost.over(costs[0]), TIMES))
        rows.append(figure("… Redis, per claim", cost.redis_bytes_per_claim, "{:,.0f} bytes"))
    return rows
