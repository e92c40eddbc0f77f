"""A dictionary in pages, so that reading or changing one key costs the same at any size."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Generic, TypeVar
from zlib import crc32

from msgspec import Struct

from bluffwatch.streams.base.cells import CellKind, Cells

V = TypeVar("V")


class Pages(Struct, Generic[V], array_like=True):
    """What the owner stores. A small dictionary is all here, and has no cells."""

    first: dict[str, V] = {}
    count: int = 1
    size: int = 0
    writes: int = 0


class PagedDict(Generic[V]):
    """A view for one event. A value that is changed in place must be given to `put` again."""

    __slots__ = ("_cells", "_kind", "_prefix", "head")
    # The pages double in number when they hold this many keys each, on average.
    keys_per_page: ClassVar[int] = 32

    def __init__(
        self, head: Pages[V], cells: Cells, kind: CellKind[dict[str, V]], prefix: str
    ) -> None:
        """Each page's cell has `prefix` and the page's number as its key."""
        self.head, self._cells, self._kind, self._prefix = head, cells, kind, prefix

    def get(self, key: str) -> V | None:
        return self._page(self._number_of(key)).get(key)

    def put(self, key: str, value: V) -> None:
        head, number = self.head, self._number_of(key)
        page = self._page(number)
        head.size += key not in page
        head.writes += 1
        page[key] = value
        self._store(number, page)
        if head.size > head.count * self.keys_per_page:
            self.replace(self.items())

    def pop(self, key: str) -> V | None:
        number = self._number_of(key)
        page = self._page(number)
        if key not in page:
            return None
        self.head.size -= 1
        value = page.pop(key)
        self._store(number, page)
        return value

    def prefetch(self, keys: Iterable[str]) -> None:
        if self.head.count > 1:
            numbers = dict.fromkeys(map(self._number_of, keys))
            self._cells.prefetch(f"{self._prefix}{number}" for number in numbers if number)

    def items(self) -> Iterator[tuple[str, V]]:
        """This reads every page. The order is fixed by the writes, but has no meaning."""
        self._cells.prefetch(f"{self._prefix}{number}" for number in range(1, self.head.count))
        return (item for number in range(self.head.count) for item in self._page(number).items())

    def replace(self, items: Iterable[tuple[str, V]]) -> None:
        head, kept, old_count = self.head, list(items), self.head.count
        head.size, head.count = len(kept), 1
        while head.size > head.count * self.keys_per_page:
            head.count *= 2
        pages: list[dict[str, V]] = [{} for _ in range(max(old_count, head.count))]
        for key, value in kept:
            pages[self._number_of(key)][key] = value
        for number, page in enumerate(pages):
            self._store(number, page)

    def clear(self) -> None:
        self.replace(())

    def _number_of(self, key: str) -> int:
        count = self.head.count
        return crc32(key.encode()) % count if count > 1 else 0

    def _page(self, number: int) -> dict[str, V]:
        if not number:
            return self.head.first
        return self._cells.get(self._kind, f"{self._prefix}{number}") or {}

    def _store(self, number: int, page: dict[str, V]) -> None:
        if not number:
            self.head.first = page
        elif page:
            self._cells.put(f"{self._prefix}{number}", page)
        else:
            self._cells.delete(f"{self._prefix}{number}")


class RecentDict(PagedDict[tuple[int, V]]):
    """Keeps at least the latest keys to be noted, and at most an eighth more."""

    __slots__ = ()

    def find(self, key: str) -> V | None:
        found = self.get(key)
        return None if found is None else found[1]

    def note(self, key: str, value: V, keep: int) -> None:
        self.put(key, (self.head.writes, value))
        if self.head.size > keep + keep // 8:
            self.replace(sorted(self.items(), key=lambda item: item[1][0])[-keep:])
