"""The cost per event with ten times the peers, and with ten times the open claims."""

from benchmarks.pipeline.cost import Script, cost_of_bluffwatch
from benchmarks.pipeline.load import PEERS, Load
from benchmarks.pipeline.report import Row, at_most
from benchmarks.pipeline.run import Run


def scaling(run: Run) -> list[Row]:
    usual = run.cost
    rows = [Row(f"{PEERS:,} peers, {run.open_claims:,} open claims", usual.total, str(usual))]
    for peers, open_claims in ((10 * PEERS, run.open_claims), (PEERS, 10 * run.open_claims)):
        cost = cost_of_bluffwatch(Script(Load(peers, open_claims), run.events))
        rows += [
            Row(f"{peers:,} peers, {open_claims:,} open claims", cost.total, str(cost)),
            at_most("… over the first", cost.total / usual.total, 1.5, "{:.2f}×"),
        ]
    return rows
