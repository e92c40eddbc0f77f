"""How stored state is read, wherever it is kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from heapq import merge
from itertools import islice
from typing import Any, Protocol, TypeVar

from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.base.index import Index, Part

T = TypeVar("T")

READ_AT_ONCE = 250


class StoredState(Protocol):
    """Redis, SQLite or memory. Calls block.

    Each raises `Unavailable` when the store cannot be reached or the partition is missing or
    being rebuilt, rather than let a bluffer look clean.
    """

    @property
    def partitions(self) -> int: ...

    def header(self, partition: int) -> bytes | None:
        """The partition's packed header, or None if nothing has been folded yet."""

    def peer(self, partition: int, peer_id: str) -> bytes | None: ...

    def peers(self, partition: int) -> Iterator[tuple[str, bytes]]:
        """Every peer's packed record, without its cells, once each."""

    def cells(self, partition: int, keys: Sequence[str]) -> Sequence[bytes | None]: ...

    def some_peers(self, partition: int, peer_ids: Sequence[str]) -> Sequence[bytes | None]: ...

    def scan(self, partition: int, start: str, end: str, limit: int) -> Sequence[str]:
        """The keys of the index entries from `start` up to `end`, in order."""


def cells_of(state: StoredState, partition: int) -> Cells:
    return Cells(partial(state.cells, partition), partial(state.scan, partition))


def read_index(
    state: StoredState, index: Index, *prefix: Part, start: tuple[Part, ...] = ()
) -> Iterator[tuple[Any, ...]]:
    """`Index.entries` for the whole fleet."""
    partitions = (cells_of(state, number) for number in range(state.partitions))
    return merge(*(index.entries(cells, *prefix, start=start) for cells in partitions))


def batched(items: Iterable[T], size: int = READ_AT_ONCE) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


@dataclass(frozen=True, slots=True)
class PartitionCopy:
    """A partition's whole state, after folding the ledger records before `offset`."""

    partition: int
    ledger_id: str
    offset: int
    header: bytes | None
    peers: dict[str, bytes]
    cells: dict[str, bytes]
