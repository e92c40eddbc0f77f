"""From a signal to a partition's owner, to the other worker's first assessment on it."""

import signal
import time
from contextlib import closing

from benchmarks.pipeline.contenders import (
    check_workers,
    partitions_of,
    start_worker,
    wait_for_shares,
)
from benchmarks.pipeline.crowd import Crowd
from benchmarks.pipeline.report import Row, figure
from benchmarks.pipeline.run import Run
from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.cluster.redis.reader import RedisState
from tests.services.process import wait_until

_ENDINGS = {
    "After SIGTERM": signal.SIGTERM,
    "After SIGKILL, with the wait for Kafka's session to time out": signal.SIGKILL,
}


def takeover(run: Run) -> list[Row]:
    crowd, rig = run.crowd, run.crowd.rig
    held = [0] * rig.partitions
    with closing(RedisState(rig.settings)) as state:
        for peer in Fleet(state).peers():
            held[partition_of(peer.peer_id, rig.partitions)] += peer.open
    fullest = held.index(max(held))
    rows = [figure("Open claims on the partition", held[fullest], "{:,}")]
    for name, ending in _ENDINGS.items():
        rows.append(figure(name, _seconds_to_take_over(crowd, fullest, ending), "{:.1f} s"))
    # The claims came along, if their resolutions still find them.
    rig.write(crowd.load.events(2000))
    rig.wait_until_done()
    check_workers(rig, crowd.load.counts, killed=True)
    return rows


def _seconds_to_take_over(crowd: Crowd, partition: int, ending: signal.Signals) -> float:
    rig, load = crowd.rig, crowd.load
    start_worker(rig)
    wait_for_shares(rig)
    rig.wait_until_done()
    owner = next(worker for worker in rig.processes if partition in partitions_of(worker))
    peer_id = next(
        each for each in load.peer_ids if partition_of(each, rig.partitions) == partition
    )
    assessed = rig.size("assessments")
    rig.processes.remove(owner)
    began = time.monotonic()
    owner.signal(ending)
    try:
        # Only then is the claim sent, or the old owner might answer it.
        owner.wait()
    finally:
        owner.kill()
    rig.write(load.blunder(peer_id))
    wait_until(lambda: rig.size("assessments") > assessed, "the takeover", pause=0.02)
    return time.monotonic() - began
