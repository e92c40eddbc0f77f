"""How each contender is started, when it is done, and what it has counted."""

import json
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from benchmarks.pipeline import toolbox
from benchmarks.pipeline.counts import Counts, Miscount, check_counts, stored_counts
from benchmarks.pipeline.rig import Rig
from bluffwatch.workers.cluster.redis.reader import RedisState
from tests.services.process import Process, free_port, wait_until

WITHOUT_WORDS = "store_statements = false"

_RIVALS = "benchmarks.pipeline.rivals"
_RIVALS_READ = (("claims", "resolutions", "capabilities"),)


def start_worker(rig: Rig, policy: str = "") -> Process:
    """As in production: every guard is on, and so are the metrics. `policy` is TOML."""
    command = [sys.executable, "-m", "bluffwatch", "worker", "--metrics-port", free_port()]
    if policy:
        (rig.folder / "policy.toml").write_text(policy)
        command += ["--policy", "policy.toml"]
    worker = rig.start(*command)
    worker.wait_for_log("working; ledger partitions")
    return worker


def partitions_of(worker: Process) -> list[int]:
    latest = re.findall(r"working; ledger partitions: (.*)", worker.log)[-1]
    return [int(number) for number in re.findall(r"\d+", latest)]


def wait_for_shares(rig: Rig) -> None:
    """Until every ledger partition has one owner, and every worker has some."""

    def shared() -> bool:
        shares = [partitions_of(worker) for worker in rig.processes]
        owned = sorted(number for share in shares for number in share)
        return all(shares) and owned == list(range(rig.partitions))

    wait_until(shared, "the workers to share the partitions")


def check_workers(rig: Rig, expected: Counts, *, killed: bool = False) -> None:
    """After a kill, an assessment may have been published twice."""
    if rejected := rig.size("rejected"):
        raise Miscount(f"bluffwatch rejected {rejected} events")
    with closing(RedisState(rig.settings)) as state:
        found = stored_counts(state)
    published = rig.size("assessments")
    found["assessments"] = min(published, expected.claims) if killed else published
    check_counts("bluffwatch", found, expected)


@dataclass(frozen=True)
class Rival:
    title: str
    command: Callable[[], Sequence[object]]
    assesses: bool = False
    # Events of other peers that it is given first, for the JIT, as a multiple of those measured.
    extra_warm_up: int = 0
    stages = _RIVALS_READ

    def check(self, rig: Rig, expected: Counts) -> None:
        process = rig.processes.pop()
        process.stop()
        printed = re.search(r"counts (\{.*\})", process.log)
        if not printed:
            raise Miscount(f"{self.title} printed no counts:\n{process.log[-3000:]}")
        found = json.loads(printed[1])
        if self.assesses:
            found["assessments"] = rig.size("assessments")
        check_counts(self.title, found, expected)


RIVALS = {
    "floor": Rival(
        "The floor: aiokafka and orjson", lambda: (sys.executable, "-m", f"{_RIVALS}.floor")
    ),
    "faust": Rival(
        "A stock Faust agent, decoding only",
        lambda: (sys.executable, "-m", f"{_RIVALS}.faust_agent", "worker", "--without-web"),
    ),
    "quix": Rival(
        "Quix Streams: join, our detector, assessments",
        lambda: (toolbox.program("python"), "-m", f"{_RIVALS}.quix_job"),
        assesses=True,
    ),
    "kafka-streams": Rival(
        "Kafka Streams: join, binned calibration, assessments",
        toolbox.kafka_streams_command,
        assesses=True,
        extra_warm_up=1,
    ),
    "kafka-streams-heap": Rival(
        "The same, with its stores on the heap instead of RocksDB",
        lambda: (*toolbox.kafka_streams_command(), "--in-memory"),
        assesses=True,
        extra_warm_up=1,
    ),
}
