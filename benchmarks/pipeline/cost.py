"""CPU time per input event, taken in the same way for every contender.

A contender starts, and works through the opening and a warm-up, none of which counts. Then, in each
round, it is paused while a backlog is written, and its CPU time is read before the pause and again
once its consumer group has committed all of that backlog. Contenders take turns round by round, and
a ratio is the median of the rounds' ratios, so that a machine whose speed drifts favours nobody.

A round thus ends with a full commit, and holds whatever a contender burns while it waits for one.
Both weigh more in small rounds, so a small run overstates every cost.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import inf
from statistics import median
from typing import NamedTuple

from benchmarks.pipeline.contenders import Rival, check_workers, start_worker
from benchmarks.pipeline.counts import Counts
from benchmarks.pipeline.load import Load, Record
from benchmarks.pipeline.rig import Rig, tell

ROUNDS = 5
# For bluffwatch against itself, where the rounds' ratios vary less.
FEW_ROUNDS = 3


class Script:
    """The same records, for every contender."""

    def __init__(self, load: Load, events: int, rounds: int = ROUNDS) -> None:
        """`events` is for all ROUNDS, so a round is as long however many are played."""
        self.opening = list(load.opening())
        self.warm_up = list(load.events(events // ROUNDS // 2))
        self.rounds = [list(load.events(events // ROUNDS)) for _ in range(rounds)]
        self.counts = load.counts


class Entrant(NamedTuple):
    """A rival, or else bluffwatch under a policy."""

    script: Script
    rival: Rival | None = None
    policy: str = ""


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
    # What its keys took at the end, for each claim that it then remembered.
    redis_bytes_per_claim: float

    @property
    def total(self) -> float:
        return median(each.total for each in self.rounds)

    @property
    def redis(self) -> float:
        return median(each.redis for each in self.rounds)

    @property
    def events_per_second(self) -> float:
        return 1e6 / median(each.wall for each in self.rounds)

    def over(self, other: "Cost") -> float:
        pairs = zip(self.rounds, other.rounds, strict=True)
        # CPU time is counted in ticks, and a tiny round may take less than one.
        return median(ours.total / theirs.total if theirs.total else inf for ours, theirs in pairs)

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


def warm_worker(rig: Rig, script: Script, policy: str = "") -> None:
    start_worker(rig, policy)
    rig.write(script.opening)
    rig.wait_until_done()
    play_round(rig, script.warm_up)


def side_by_side(entrants: Sequence[Entrant]) -> list[Cost]:
    """The cost of each. They take turns, round by round."""
    with ExitStack() as stack:
        rigs = [stack.enter_context(Rig()) for _ in entrants]
        expected = [_prepare(rig, *entrant) for rig, entrant in zip(rigs, entrants, strict=True)]
        played: list[list[Round]] = [[] for _ in entrants]
        for number in range(count := len(entrants[0].script.rounds)):
            tell(f"round {number + 1} of {count}")
            for rig, (script, rival, _), rounds in zip(rigs, entrants, played, strict=True):
                rounds.append(play_round(rig, script.rounds[number], rival))
        costs = []
        for rig, entrant, counts, rounds in zip(rigs, entrants, expected, played, strict=True):
            (entrant.rival.check if entrant.rival else check_workers)(rig, counts)
            costs.append(Cost(rounds, rig.stored_bytes() / counts.claims))
        return costs


def _prepare(rig: Rig, script: Script, rival: Rival | None, policy: str) -> Counts:
    """Start a contender and warm it up. Returns what it should have counted at the end."""
    if rival is None:
        warm_worker(rig, script, policy)
        return script.counts
    command, others = rival.command(), Load(name="other")
    rig.write(others.events(rival.extra_warm_up * sum(map(len, script.rounds))))
    rig.write(script.opening + script.warm_up)
    rig.start(*command)
    rig.wait_until_done(rival.stages)
    return script.counts + others.counts
