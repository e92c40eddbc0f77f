"""Ordered indexes. An entry is a cell with no value, whose key every store keeps in order."""

from collections.abc import Iterator
from typing import Any

from bluffwatch.streams.base.cells import INDEXED, Cells

Part = str | int

_BIAS = 2**63


class Index:
    """A sorted set of tuples, such as (resolver, time, peer, claim), for one partition.

    Each part is text without a NUL, or a 64-bit integer. Negate an integer to put the greatest
    first. Adding an entry that is there, or removing one that is not, does no harm.
    """

    def __init__(self, name: str, *types: type[Part]) -> None:
        self._stem = f"{INDEXED}{name}\0"
        self._types = types

    def key(self, *parts: Part) -> str:
        """An entry's key. With only the first parts, what all such keys begin with."""
        key = self._stem
        for each in parts:
            key += f"{each}\0" if isinstance(each, str) else f"{each + _BIAS:016x}\0"
        return key

    def parts(self, key: str) -> tuple[Any, ...]:
        texts = key[len(self._stem) : -1].split("\0")
        pairs = zip(self._types, texts, strict=True)
        return tuple(text if kind is str else int(text, 16) - _BIAS for kind, text in pairs)

    def past(self, *parts: Part) -> str:
        """A key just above those of all entries that begin with these parts."""
        return self.key(*parts)[:-1] + "\1"

    def add(self, cells: Cells, *parts: Part) -> None:
        cells.put(self.key(*parts), True)

    def remove(self, cells: Cells, *parts: Part) -> None:
        cells.delete(self.key(*parts))

    def entries(
        self, cells: Cells, *prefix: Part, start: tuple[Part, ...] = ()
    ) -> Iterator[tuple[Any, ...]]:
        """Those that begin with `prefix`, in order, from the first that is at least `start`."""
        first = max(self.key(*prefix), self.key(*start))
        return map(self.parts, cells.scan(first, self.past(*prefix)))
