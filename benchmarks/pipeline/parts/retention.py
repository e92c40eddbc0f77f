"""Whether memory is flat once retention applies.

The default policy would need hundreds of millions of events to get there. So this has few peers,
and keeps less of each. The detector's history, which no setting shortens, is full by half way.
"""

import psutil

from benchmarks.pipeline.contenders import check_workers, start_worker
from benchmarks.pipeline.load import Load
from benchmarks.pipeline.report import MIB, Row, figure
from benchmarks.pipeline.rig import Rig
from benchmarks.pipeline.run import Run

_PEERS = 8
_EVENTS = 1_000_000
_STEPS = 10
_POLICY = "settled_claims_kept = 5000\njournal_rows_kept = 500\n"


def retention(run: Run) -> list[Row]:
    load, step = Load(_PEERS, run.scaled(2000)), run.scaled(_EVENTS) // _STEPS
    worker_sizes, redis_sizes = [], []
    with Rig() as rig:
        worker = psutil.Process(start_worker(rig, _POLICY).pid)
        empty = rig.redis_bytes()
        rig.write(load.opening())
        for _ in range(_STEPS):
            rig.write(load.events(step))
            rig.wait_until_done()
            worker_sizes.append(worker.memory_info().rss / MIB)
            redis_sizes.append((rig.redis_bytes() - empty) / MIB)
        check_workers(rig, load.counts)
    rows = []
    for name, sizes in (("The worker's RSS", worker_sizes), ("Redis", redis_sizes)):
        shown = ", ".join(f"{size:.1f}" for size in sizes)
        growth = sizes[-1] / sizes[_STEPS // 2 - 1] - 1
        rows += [
            Row(f"{name}, after each {step:,} events", sizes[-1], f"{shown} MiB"),
            figure("… growth over the second half", growth, "{:+.1%}"),
        ]
    return rows
