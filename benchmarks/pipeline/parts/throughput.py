"""CPU time per input event, beside the rivals'."""

from statistics import fmean

from benchmarks.pipeline.contenders import RIVALS
from benchmarks.pipeline.cost import Entrant, side_by_side
from benchmarks.pipeline.report import TIMES, Row, figure
from benchmarks.pipeline.run import Run


def throughput(run: Run) -> list[Row]:
    rivals = [RIVALS[name] for name in run.rivals]
    ours, *others = side_by_side([Entrant(run.script, each) for each in (None, *rivals)])
    run.cost = ours
    size = fmean(len(value) for records in run.script.rounds for _, _, value in records)
    rows = [
        figure("Mean record", size, "{:.0f} bytes"),
        Row("bluffwatch: worker and Redis", ours.total, str(ours)),
        figure("… of which Redis", ours.redis, "{:.1f} µs"),
        figure("… one worker's rate, by the clock", ours.events_per_second, "{:,.0f} events/s"),
    ]
    for name, theirs in zip(run.rivals, others, strict=True):
        rows.append(Row(RIVALS[name].title, theirs.total, str(theirs)))
        if name == "floor":
            rows.append(figure("… our cost over its cost", ours.over(theirs), TIMES))
        else:
            rows.append(figure("… our rate over its rate", theirs.over(ours), TIMES))
    return rows
