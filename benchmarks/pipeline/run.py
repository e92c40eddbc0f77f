"""One run's sizes, and the measurements that several of its parts share."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property

from benchmarks.pipeline.cost import FEW_ROUNDS, Cost, Entrant, Script, side_by_side
from benchmarks.pipeline.crowd import PARTITIONS, Crowd
from benchmarks.pipeline.load import OPEN_CLAIMS, Load
from benchmarks.pipeline.rig import Rig, tell

FULL_EVENTS = 600_000
_CROWD = 2_000_000


class Run(ExitStack):
    def __init__(self, events: int, rivals: Sequence[str]) -> None:
        super().__init__()
        self.events = events
        self.rivals = rivals
        self.open_claims = self.scaled(OPEN_CLAIMS)

    def scaled(self, full_size: int) -> int:
        """A small run shrinks every part alike. A larger one only measures more events."""
        return max(1, min(full_size, full_size * self.events // FULL_EVENTS))

    @cached_property
    def script(self) -> Script:
        return Script(Load(open_claims=self.open_claims), self.events)

    @cached_property
    def short_script(self) -> Script:
        return Script(Load(open_claims=self.open_claims), self.events, FEW_ROUNDS)

    @cached_property
    def cost(self) -> Cost:
        tell("measuring bluffwatch")
        return side_by_side([Entrant(self.script)])[0]

    @cached_property
    def crowd(self) -> Crowd:
        tell(f"opening {self.scaled(_CROWD):,} claims")
        return Crowd(self.enter_context(Rig(PARTITIONS)), self.scaled(_CROWD))
