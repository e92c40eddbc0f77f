"""CPU time per input event, taken in the same way for every contender.

A contender starts, and works through the opening and a warm-up, none of which counts. Then, in each
round, it is paused while a backlog is written, and its CPU time is read before the pause and again
once its consumer group has committed all of that backlog.

A round thus ends with a full commit, and holds whatever a contender burns while it waits for one.
Both weigh more in small rounds, so a small run overstates every cost.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.pipeline.contenders import Rival, check_workers, start_worker
from benchmarks.pipeline.load import Load, Record
from benchmarks.pipeline.rig import Rig

ROUNDS = 3


class Script:
    """The same records, for one contender after another."""

    def __init__(self, load: Load, events: int) -> None:
        self.opening = list(load.opening())
        self.warm_up = list(load.events(events // ROUNDS // 2))
        self.rounds = [list(load.events(events // ROUNDS)) for _ in range(ROUNDS)]
        self.counts = load.counts


@dataclass(frozen=True)
class Round:
    """Microseconds per event."""

    processes: list[float]
    redis: float
    wall: float

    @property
    def total(self) -> float:
        return sum(self.processes) + self.redis


@dataclass(frozen=True)
class Cost:
    rounds: list[Round]
    # What Redis grew by over the whole run, for each claim that it then remembered.
    redis_bytes_per_claim: float = 0.0

    @property
    def total(self) -> float:
        return median(each.total for each in self.rounds)

    @property
    def redis(self) -> float:
        return median(each.redis for each in self.rounds)

    @property
    def events_per_second(self) -> float:
        return 1e6 / median(each.wall for each in self.rounds)

    def __str__(self) -> str:
        totals = [each.total for each in self.rounds]
        return f"{self.total:.1f} µs ({min(totals):.1f} to {max(totals):.1f})"


def play_round(rig: Rig, records: Sequence[Record], rival: Rival | None = None) -> Round:
    before, redis_before = rig.cpu_seconds(), rig.redis_cpu_seconds()
    rig.write_backlog(records)
    began = time.monotonic()
    if rival:
        rig.wait_until_done(rival.stages)
    else:
        rig.wait_until_done()
    scale = 1e6 / len(records)
    return Round(
        [scale * (now - then) for now, then in zip(rig.cpu_seconds(), before, strict=True)],
        0.0 if rival else scale * (rig.redis_cpu_seconds() - redis_before),
        scale * (time.monotonic() - began),
    )


def warm_worker(rig: Rig, script: Script) -> None:
    rig.write(script.opening)
    start_worker(rig)
    rig.wait_until_done()
    play_round(rig, script.warm_up)


def cost_of_bluffwatch(script: Script) -> Cost:
    with Rig() as rig:
        empty = rig.redis_bytes()
        warm_worker(rig, script)
        rounds = [play_round(rig, records) for records in script.rounds]
        check_workers(rig, script.counts)
        return Cost(rounds, (rig.redis_bytes() - empty) / script.counts.claims)


def cost_of_rival(rival: Rival, script: Script) -> Cost:
    command = rival.command()
    with Rig() as rig:
        others = Load(name="other")
        rig.write(others.events(rival.extra_warm_up * sum(map(len, script.rounds))))
        rig.write(script.opening + script.warm_up)
        rig.start(*command)
        rig.wait_until_done(rival.stages)
        rounds = [play_round(rig, records, rival) for records in script.rounds]
        rival.check(rig, script.counts + others.counts)
        return Cost(rounds)
