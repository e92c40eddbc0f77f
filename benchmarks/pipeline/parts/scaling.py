"""The cost per event with ten times the peers, and with ten times the open claims."""

from benchmarks.pipeline.cost import FEW_ROUNDS, Entrant, Script, side_by_side
from benchmarks.pipeline.load import PEERS, Load
from benchmarks.pipeline.report import TIMES, Row, figure
from benchmarks.pipeline.run import Run


def scaling(run: Run) -> list[Row]:
    sizes = ((10 * PEERS, run.open_claims), (PEERS, 10 * run.open_claims))
    scripts = [run.short_script, *(Script(Load(*size), run.events, FEW_ROUNDS) for size in sizes)]
    usual, *larger = side_by_side([Entrant(script) for script in scripts])
    rows = [Row(f"{PEERS:,} peers, {run.open_claims:,} open claims", usual.total, str(usual))]
    for (peers, open_claims), cost in zip(sizes, larger, strict=True):
        rows += [
            Row(f"{peers:,} peers, {open_claims:,} open claims", cost.total, str(cost)),
            figure("… over the first", cost.over(usual), TIMES),
        ]
    return rows
