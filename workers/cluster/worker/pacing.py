"""When a worker commits, and how fast, so that storing state does not hold up events."""

import asyncio
import time
from collections.abc import Generator, Mapping
from math import ceil, inf
from typing import NamedTuple, TypeVar

T = TypeVar("T")

# A batch of this many records or entries shows a backlog.
BACKLOG_SIZE = 2000

# A commit packs every changed peer, at about 0.2 ms each. To keep that a small share of the time,
# changes wait this long for each such peer, within these bounds in seconds.
_WAIT_PER_PEER = 0.003
_LIVE_WAIT = (1.0, 3.0)
_BACKLOG_WAIT = (5.0, 10.0)
# A sender that waits for a decision is worth a greater share.
_AWAITED_PER_PEER, _AWAITED_WAIT = 0.001, (0.0, 1.0)

# How long a commit works at a time, in seconds. It grows with each second that commits are late.
AT_ONCE = inf
_GENTLE_STINT, _BRISK_STINT, _STINT_PER_SECOND_LATE = 0.001, 0.008, 0.002
# Merely yielding to the event loop would keep the GIL from the consumer's thread.
_REST_SECONDS = 0.002


def is_live(batch_size: int) -> bool:
    """Events are arriving, and no backlog of them waits."""
    return 0 < batch_size < BACKLOG_SIZE


class Unstored(NamedTuple):
    """A partition's changes that no commit has taken yet."""

    since: float
    peers: int = 0
    # Whether a sender is waiting to read a decision among them.
    is_awaited: bool = False


class CommitPolicy:
    """A commit rewrites every changed peer, so commits are rationed."""

    def __init__(self, now: float) -> None:
        self._asked = self._committed = now

    def due(self, changes: Mapping[int, Unstored], batch_size: int, now: float) -> list[int]:
        """The partitions to commit after a batch.

        All commit when input pauses, and rarely under a backlog. While events arrive live, commits
        are spaced evenly, so that their work is too, and the awaited come first.
        """
        elapsed, self._asked = now - self._asked, now
        bounds = _LIVE_WAIT if is_live(batch_size) else _BACKLOG_WAIT
        wait = _wait(changes, _WAIT_PER_PEER, bounds) if batch_size else 0.0
        due = _older_than(wait, changes, now)
        if due and is_live(batch_size):
            interval = wait / len(changes)
            is_time = now - self._committed + elapsed / 2 >= interval
            del due[ceil(elapsed / interval) if is_time else 0 :]
        if due:
            self._committed = now
        return list(dict.fromkeys(_awaited(changes, now) + due)) if is_live(batch_size) else due


def live_stint(changes: Mapping[int, Unstored], now: float) -> float:
    """How fast a live commit should work, given the changes that wait behind it."""
    if any(each.is_awaited for each in changes.values()):
        return _BRISK_STINT
    oldest = min((each.since for each in changes.values()), default=now)
    late = max(0.0, now - oldest - _wait(changes, _WAIT_PER_PEER, _LIVE_WAIT))
    return min(_GENTLE_STINT + _STINT_PER_SECOND_LATE * late, _BRISK_STINT)


def _awaited(changes: Mapping[int, Unstored], now: float) -> list[int]:
    awaited = {number: each for number, each in changes.items() if each.is_awaited}
    return _older_than(_wait(awaited, _AWAITED_PER_PEER, _AWAITED_WAIT), awaited, now)


def _wait(changes: Mapping[int, Unstored], per_peer: float, bounds: tuple[float, float]) -> float:
    least, most = bounds
    return min(max(least, per_peer * sum(each.peers for each in changes.values())), most)


def _older_than(seconds: float, changes: Mapping[int, Unstored], now: float) -> list[int]:
    old = (number for number, each in changes.items() if now - each.since >= seconds)
    return sorted(old, key=lambda number: changes[number].since)


class Pace:
    """Does long work in stints, with a rest after each. `stint` may be changed meanwhile."""

    def __init__(self) -> None:
        self.stint = AT_ONCE

    async def run(self, steps: Generator[None, None, T]) -> T:
        """The first step is taken before any rest."""
        try:
            while True:
                until = time.monotonic() + self.stint
                next(steps)
                while time.monotonic() < until:
                    next(steps)
                await asyncio.sleep(_REST_SECONDS)
        except StopIteration as end:
            result: T = end.value
            return result
