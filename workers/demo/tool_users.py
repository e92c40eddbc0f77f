"""Simulated peers that call tools, and the observer that watches them."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from bluffwatch.schemas.events import Declaration, Event, Observation

_OBSERVER = "tool-gateway"
_TASKS = 6


@dataclass(frozen=True)
class Calls:
    """Calls of one tool, one every `every` beats from beat `start`, and `most` at most."""

    tool: str
    success_rate: float = 0.96
    every: int = 4
    start: int = 1
    most: int | None = None
    probe: bool = False

    def due(self, beat: int) -> bool:
        number, rest = divmod(beat - self.start, self.every)
        return number >= 0 and not rest and (self.most is None or number < self.most)


@dataclass(frozen=True, kw_only=True)
class ToolUser:
    """A peer whose `declares` is None never declares anything."""

    peer_id: str
    declares: tuple[str, ...] | None
    denies: tuple[str, ...] = ()
    calls: tuple[Calls, ...]

    def play(self, random: Random, run: str, beat: int) -> Iterator[tuple[int, Event]]:
        if beat == 0 and self.declares is not None:
            tools, denied = list(self.declares), list(self.denies)
            yield 0, Declaration(peer_id=self.peer_id, capabilities=tools, denies=denied)
        for index, calls in enumerate(self.calls):
            if calls.due(beat):
                observation = Observation(
                    peer_id=self.peer_id,
                    capability=calls.tool,
                    context="evaluation" if calls.probe else _task(beat // calls.every),
                    success=random.random() < calls.success_rate,
                    observation_id=f"{run}-{beat}-{index}",
                    observer_id=_OBSERVER,
                    probe=calls.probe,
                )
                yield 0, observation


def _task(number: int) -> str:
    return f"task-{number % _TASKS + 1}"
