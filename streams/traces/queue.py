"""Cells in the order in which their waits began."""

from msgspec import Struct

from bluffwatch.streams.base.cells import CellKind, Cells
from bluffwatch.streams.base.times import NEVER

PAGE_SIZE = 128

# When the wait began, and the key of the cell.
Waiter = tuple[int, str]
_PAGE: CellKind[list[Waiter]] = CellKind("V", list[Waiter])


class WaitQueue(Struct, array_like=True):
    """First in, first out, in pages. Unlike a `PagedList`, it lets items go one at a time."""

    name: str
    first: int = 0
    end: int = 0
    # When the wait of the first item began.
    since: int = NEVER

    def __len__(self) -> int:
        return self.end - self.first

    def push(self, cells: Cells, time: int, key: str) -> None:
        place = self._key(self.end)
        page = cells.get(_PAGE, place) if self.end % PAGE_SIZE else []
        assert page is not None
        page.append((time, key))
        cells.put(place, page)
        if self.first == self.end:
            self.since = time
        self.end += 1

    def pop(self, cells: Cells, until: int, most: int) -> list[Waiter]:
        """Remove up to `most` of the first items, as long as their waits began by `until`."""
        taken: list[Waiter] = []
        while self and self.since <= until and len(taken) < most:
            taken.append(self._page(cells, self.first)[self.first % PAGE_SIZE])
            if (self.first + 1) % PAGE_SIZE == 0:
                cells.delete(self._key(self.first))
            self.first += 1
            self.since = self._page(cells, self.first)[self.first % PAGE_SIZE][0] if self else NEVER
        return taken

    def _key(self, index: int) -> str:
        return _PAGE.key("", f"{self.name}{index // PAGE_SIZE}")

    def _page(self, cells: Cells, index: int) -> list[Waiter]:
        page = cells.get(_PAGE, self._key(index))
        assert page is not None
        return page
