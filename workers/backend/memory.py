"""State kept in dictionaries, as a replay and an audit keep it."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import islice

from bluffwatch.streams.base.cells import INDEXED, Source, cells_in
from bluffwatch.streams.fold.fold import Changes, Fold

# Peers and cells are packed, which makes them several times smaller, once the fold weighs enough.
# Every changed peer is packed each time, so with more of them that is done less often.
_LEAST_WEIGHT, _WEIGHT_PER_PEER, _MOST_WEIGHT = 10_000, 400, 200_000


class _SortedKeys:
    """The index entries among some cells. Deleted ones are skipped until there are many."""

    def __init__(self, cells: dict[str, bytes]) -> None:
        self.cells = cells
        self.added = [key for key in cells if key[0] == INDEXED]
        self._keys: list[str] = []

    def scan(self, start: str, end: str, limit: int) -> list[str]:
        if self.added:
            keys = dict.fromkeys(sorted(self._keys + self.added))
            self._keys, self.added = [key for key in keys if key in self.cells], []
        places = range(bisect_left(self._keys, start), bisect_left(self._keys, end))
        found = filter(self.cells.__contains__, map(self._keys.__getitem__, places))
        return list(islice(found, limit))


class MemoryPartition:
    # The order is only a cache, so it is left out of `vars`.
    __slots__ = ("__dict__", "_order")

    def __init__(self) -> None:
        self.header: bytes | None = None
        self.peers: dict[str, bytes] = {}
        self.cells: dict[str, bytes] = {}
        self._order: _SortedKeys | None = None

    def store(self, changes: Changes) -> None:
        self.header = changes.header
        for stored, changed in ((self.peers, changes.peers), (self.cells, changes.cells)):
            for key, value in changed.items():
                if value is None:
                    stored.pop(key, None)
                else:
                    stored[key] = value
        if self._order is not None:
            self._order.added += [k for k, v in changes.cells.items() if k[0] == INDEXED and v]
            if len(self._order.added) > len(self.cells):
                self._order = None

    def store_if_large(self, fold: Fold) -> None:
        if fold.weight > min(_LEAST_WEIGHT + _WEIGHT_PER_PEER * fold.roster.unstored, _MOST_WEIGHT):
            self.store(fold.take_changes())

    def scan(self, start: str, end: str, limit: int) -> list[str]:
        if self._order is None or self._order.cells is not self.cells:
            self._order = _SortedKeys(self.cells)
        return self._order.scan(start, end, limit)

    def load(self, partition: int, partitions: int, *, assess: bool = True) -> Fold:
        source = Source(cells_in(self.peers), cells_in(self.cells), self.scan)
        fold = Fold(partition, partitions, self.header, source, assess=assess)
        if fold.header.needs_migration:
            for _ in fold.migrate(self.peers):
                self.store(fold.take_changes())
        return fold


class MemoryState:
    """`StoredState` in dictionaries."""

    def __init__(self, partitions: int = 1) -> None:
        self.partitions = partitions
        self.stored = [MemoryPartition() for _ in range(partitions)]

    def header(self, partition: int) -> bytes | None:
        return self.stored[partition].header

    def peer(self, partition: int, peer_id: str) -> bytes | None:
        return self.stored[partition].peers.get(peer_id)

    def peers(self, partition: int) -> Iterator[tuple[str, bytes]]:
        return iter(self.stored[partition].peers.items())

    def cells(self, partition: int, keys: Sequence[str]) -> Sequence[bytes | None]:
        return cells_in(self.stored[partition].cells)(keys)

    def some_peers(self, partition: int, peer_ids: Sequence[str]) -> Sequence[bytes | None]:
        return cells_in(self.stored[partition].peers)(peer_ids)

    def scan(self, partition: int, start: str, end: str, limit: int) -> Sequence[str]:
        return self.stored[partition].scan(start, end, limit)
