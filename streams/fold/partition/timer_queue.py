"""The live peers' timers, earliest first. Only the first few are in memory."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice

from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.fold.partition.listing import TIMER

_READ_AT_ONCE = 512
_MOST_KEPT = 20_000

# When it is due, and the peer's id.
Timer = tuple[int, str]


class TimerQueue:
    """A timer stays here after its peer's `due` has changed, so check each against its peer."""

    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._heap: list[Timer] = []
        # The heap has every timer of the index up to this one, or all of them once `_is_whole`.
        self._read_to: Timer | None = None
        self._is_whole = False

    def push(self, timer: Timer) -> None:
        heappush(self._heap, timer)

    def first(self) -> Timer | None:
        heap = self._heap
        while not (self._is_whole or (heap and self._read_to and heap[0] <= self._read_to)):
            entries = TIMER.entries(self._cells, start=self._read_to or ())
            timers = list(islice(entries, _READ_AT_ONCE))
            self._is_whole = len(timers) < _READ_AT_ONCE
            for self._read_to in timers:
                heappush(heap, self._read_to)
        return heap[0] if heap else None

    def pop(self) -> None:
        heappop(self._heap)

    def due_by(self, clock: int) -> Iterator[str]:
        """Peers that may be about to run, for reading ahead."""
        return (peer_id for due, peer_id in self._heap[:_READ_AT_ONCE] if due <= clock)

    def shrink(self, unlisted: Iterable[Timer]) -> None:
        """The index must have every timer but those."""
        if len(self._heap) > _MOST_KEPT:
            self._heap, self._read_to, self._is_whole = sorted(unlisted), None, False
