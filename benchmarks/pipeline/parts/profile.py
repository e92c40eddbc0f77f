"""Where a worker's time goes under a backlog: py-spy samples the thread that holds the GIL.

So system calls, and Redis's own time, are not in it.
"""

import re
import signal
from collections import Counter

from benchmarks.pipeline import toolbox
from benchmarks.pipeline.cost import play_round, warm_worker
from benchmarks.pipeline.report import Row
from benchmarks.pipeline.rig import Rig
from benchmarks.pipeline.run import Run
from tests.services.process import Process

_SHOWN = 30
# A sample belongs to the first of these that its stack holds.
_STAGES = {
    "Fold: reading cells from Redis": r"prefetch \(.*cluster/redis/owner\.py",
    "Commit: listing and packing state": r"streams/fold/partition/cut\.py",
    "Fold: assessments": r"streams/fold/assessment\.py",
    "Fold: scoring and the detector": r"streams/calibration/",
    "Fold: capabilities": r"streams/capability/",
    "Fold: evidence": r"streams/evidence/",
    "Fold: deciding": r"streams/decisions/",
    "Fold: join and the rest": r"streams/fold/",
    "Commit: writing to Redis": r"cluster/redis/owner\.py",
    "Intake: decoding, routing, packing": r"streams/intake/router\.py|cluster/worker/inputs\.py",
    "Decoding the ledger": r"streams/intake/ledger\.py",
    "Producing": r"cluster/kafka/publisher\.py|add_(routed|outputs) \(|aiokafka/producer/",
    "Consuming": r"cluster/kafka/consumer\.py|aiokafka/consumer/|mode/threads\.py",
    "Metrics": r"metrics/",
    "Event loop and the rest": r"",
}


def profile(run: Run) -> list[Row]:
    stacks = _sample(run)
    stages: Counter[str] = Counter()
    functions: Counter[str] = Counter()
    for stack, samples in stacks.items():
        stages[next(name for name, mark in _STAGES.items() if re.search(mark, stack))] += samples
        functions[f"`{stack.rpartition(';')[2]}`"] += samples
    total = stacks.total()
    return [
        Row(name, samples / total, f"{samples / total:.1%}")
        for name, samples in (*stages.most_common(), *functions.most_common(_SHOWN))
    ]


def _sample(run: Run) -> Counter[str]:
    py_spy = toolbox.program("py-spy")
    with Rig() as rig:
        warm_worker(rig, run.script)
        output = rig.folder / "stacks.txt"
        options = ("--format", "raw", "--nolineno", "--nonblocking", "--gil", "--rate", 250)
        command = (py_spy, "record", *options, "--output", output, "--pid", rig.processes[0].pid)
        sampler = Process(command, rig.folder / "py-spy.log")
        try:
            sampler.wait_for_log("Sampling process")
            for records in run.script.rounds:
                play_round(rig, records)
            sampler.signal(signal.SIGINT)
            sampler.wait()
        finally:
            sampler.kill()
        lines = (line.rpartition(" ") for line in output.read_text().splitlines())
        return Counter({stack: int(samples) for stack, _, samples in lines if stack})
