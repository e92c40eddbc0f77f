"""How evenly 1, 2 and 4 workers share one round each, on 12 partitions."""

from statistics import fmean

from benchmarks.pipeline.contenders import check_workers, start_worker, wait_for_shares
from benchmarks.pipeline.cost import play_round, warm_worker
from benchmarks.pipeline.report import TIMES, Row, figure
from benchmarks.pipeline.rig import Rig
from benchmarks.pipeline.run import Run

# The default 6 cannot be shared evenly by 4.
_PARTITIONS = 12


def split(run: Run) -> list[Row]:
    rows = []
    script = run.short_script
    with Rig(_PARTITIONS) as rig:
        warm_worker(rig, script)
        for workers, records in zip((1, 2, 4), script.rounds, strict=True):
            while len(rig.processes) < workers:
                start_worker(rig)
            wait_for_shares(rig)
            played = play_round(rig, records)
            each = played.processes
            shares = ", ".join(f"{cost / sum(each):.0%}" for cost in each)
            shown = f"{played.total:.1f} µs ({shares})"
            rows.append(Row(f"{workers} at work: cost, and shares of CPU", played.total, shown))
            if workers > 1:
                rows.append(figure("… busiest over mean", max(each) / fmean(each), TIMES))
        check_workers(rig, script.counts)
    return rows
