"""Cells: small values stored apart from a peer's record, and loaded only when needed.

The first character of a key names its kind; `docs/compatibility.md` lists them.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import filterfalse
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from msgspec import DecodeError, msgpack

from bluffwatch.streams.base.errors import DamagedState

T = TypeVar("T")

# A read-only view of the cells as of the last commit: one value, or None, for each key.
CellSource = Callable[[Sequence[str]], Sequence[bytes | None]]
# Likewise, the keys of the index entries from a start up to an end, in order, to a limit.
IndexSource = Callable[[str, str, int], Sequence[str]]

# The letter of the cells that are entries of an index, and the value that they all have.
INDEXED = "@"
ENTRY = msgpack.encode(True)

_FIRST_SCAN, _LONGEST_SCAN = 128, 4096

_encode = msgpack.Encoder().encode


def no_cells(keys: Sequence[str]) -> Sequence[bytes | None]:
    """The source of a fold that starts from nothing."""
    return [None] * len(keys)


def no_entries(start: str, end: str, limit: int) -> Sequence[str]:
    return ()


def cells_in(stored: Mapping[str, bytes]) -> CellSource:
    return lambda keys: [stored.get(key) for key in keys]


class Source(NamedTuple):
    """A partition as of its last commit. Peers are read as cells are, by their ids."""

    peers: CellSource = no_cells
    cells: CellSource = no_cells
    scan: IndexSource = no_entries


def scan(index: IndexSource, changed: Mapping[str, object], start: str, end: str) -> Iterator[str]:
    """The index's keys in a range, read as they are needed, with changes laid over them."""

    def stored(start: str) -> Iterator[str]:
        limit = _FIRST_SCAN
        while True:
            keys = index(start, end, limit)
            yield from (key for key in keys if key not in later)
            if len(keys) < limit:
                return
            start, limit = keys[-1] + "\0", min(2 * limit, _LONGEST_SCAN)

    later = {key: value for key, value in changed.items() if start <= key < end}
    return merge(stored(start), sorted(key for key, value in later.items() if value is not None))


class CellKind(Generic[T]):
    """One kind of cell: its letter, and the type of its values."""

    # Every kind by its letter, which a few share, so that stored cells can be checked.
    all: ClassVar[dict[str, list["CellKind[Any]"]]] = {}

    def __init__(self, letter: str, value_type: type[T]) -> None:
        self.all.setdefault(letter, []).append(self)
        self.letter = letter
        self.decode: Callable[[bytes], T] = msgpack.Decoder(value_type).decode

    def key(self, peer_id: str, name: str | int) -> str:
        # Intake refuses a NUL in a peer id, so no peer can name another's cell.
        return f"{self.letter}{peer_id}\0{name}"


class Cells:
    """The cells that have been read or written since the last commit.

    A value is changed in place and then given to `put`. What is loaded, and when, never affects
    a result: `prefetch` only saves round trips.
    """

    __slots__ = ("changed", "index", "loaded", "source", "storing")

    def __init__(self, source: CellSource = no_cells, index: IndexSource = no_entries) -> None:
        self.source = source
        self.index = index
        # Each has a value, None for an absent cell, or the value as packed bytes.
        self.loaded: dict[str, Any] = {}
        self.changed: dict[str, Any] = {}
        # Changes that have been taken, and that the source does not show yet.
        self.storing: dict[str, bytes | None] = {}

    def prefetch(self, keys: Iterable[str]) -> None:
        loaded = self.loaded
        wanted = list(filterfalse(loaded.__contains__, keys))
        if wanted:
            loaded.update(zip(wanted, self.source(wanted), strict=True))

    def get(self, kind: CellKind[T], key: str) -> T | None:
        try:
            value = self.loaded[key]
        except KeyError:
            value = self.loaded[key] = self.source((key,))[0]
        if type(value) is bytes:
            try:
                value = self.loaded[key] = kind.decode(value)
            except (DecodeError, UnicodeDecodeError) as error:
                raise DamagedState(f"the stored cell {key!r} is damaged: {error}") from None
        return value  # type: ignore[no-any-return]

    def put(self, key: str, value: object) -> None:
        self.loaded[key] = self.changed[key] = value

    def delete(self, key: str) -> None:
        self.loaded[key] = self.changed[key] = None

    def pack(self, keys: Iterable[str]) -> None:
        """Pack any of these that have changed, ahead of the commit. Call it only between events."""
        loaded, changed = self.loaded, self.changed
        for key in keys:
            value = changed.get(key)
            if value is not None and type(value) is not bytes:
                loaded[key] = changed[key] = _encode(value)

    def scan(self, start: str, end: str) -> Iterator[str]:
        changed = self.storing | self.changed if self.storing else self.changed
        return scan(self.index, changed, start, end)

    def copy(self, keys: Sequence[str]) -> "Cells":
        """Only those cells, whose values are shared."""
        self.prefetch(keys)
        cells = Cells()
        cells.loaded = {key: self.loaded[key] for key in keys}
        return cells

    def take_changes(self) -> dict[str, bytes | None]:
        """Pack what changed (None deletes) and forget everything.

        The source must show these changes before the next read, or else `assume_stored` them.
        """
        changes = {
            key: value if value is None or type(value) is bytes else _encode(value)
            for key, value in self.changed.items()
        }
        self.loaded.clear()
        self.changed.clear()
        return changes

    def assume_stored(self, changes: Mapping[str, bytes | None]) -> None:
        """Read on as if the source showed these, until `mark_stored`."""
        self.storing.update(changes)
        self.loaded.update(changes)

    def mark_stored(self) -> None:
        self.storing.clear()
        self.loaded = dict(self.changed)
