"""Whether rows with too few cells lack only their last ones.

Some programs leave out empty cells at the end, which is harmless. Others leave one out in the
middle, and every later value then stands under the wrong column.
"""

from itertools import chain

from bluffwatch.workers.readers.tables.cells import (
    BadCell,
    CachedReader,
    keyword,
    outcome_reader,
    read_number,
)
from bluffwatch.workers.readers.tables.dates import readings
from bluffwatch.workers.readers.tables.header import Header

_WHOLE_CELLS_SEEN = 50_000
_MOST_CHARACTERS_HELD = 2**20
_read_outcome = outcome_reader({}, None)


def _sort_of(text: str) -> str:
    if (word := keyword(text)) is None:
        return "empty"
    for sort, read in (("truth", _read_outcome), ("date", readings)):
        try:
            if read(text) is not None or sort == "truth":
                return sort
        except BadCell:
            pass
    return "number" if read_number(word) else "text"


class ShortRows:
    def __init__(self, header: Header) -> None:
        self.first = 0
        self._header = header
        self._last_read = max(map(max, header.columns.values()), default=0)
        self._width = 1 + max((n for n, name in enumerate(header.names) if name.strip()), default=0)
        self._sort = CachedReader(_sort_of)
        self._whole: set[tuple[int, str]] = set()
        self._room = _WHOLE_CELLS_SEEN
        # Whole rows wait to be sorted, since a table with no short row never needs that.
        self._held: list[list[str]] = []
        self._held_characters = 0
        # The first line of each length and sort of last cell.
        self._short: dict[tuple[int, str], int] = {}

    def see_whole(self, rows: list[list[str]]) -> None:
        kept = rows[: self._room // self._width]
        self._room -= len(kept) * self._width
        self._held += kept
        self._held_characters += sum(map(len, chain.from_iterable(kept)))
        if self._held_characters > _MOST_CHARACTERS_HELD:
            self._sort_held()

    def _sort_held(self) -> None:
        for cells in self._held:
            self._whole.update(enumerate(map(self._sort.__getitem__, cells)))
        self._held, self._held_characters = [], 0

    def see(self, line: int, cells: list[str]) -> None:
        if len(cells) >= self._width:
            self.see_whole([cells])
            return
        self._short.setdefault((len(cells), self._sort[cells[-1]]), line)
        if len(cells) <= self._last_read:
            self.first = self.first or line

    def first_doubtful(self, but: int) -> int | None:
        if self._short:
            self._sort_held()
        doubtful = (line for shape, line in self._short.items() if self._may_be_shifted(*shape))
        return min((line for line in doubtful if line != but), default=None)

    def _may_be_shifted(self, length: int, last: str) -> bool:
        """True if the row's last cell would also be at home further right."""
        if not self._whole:
            return any(column < min(length, self._last_read) for column in self._header.unread())
        # A row with one date is claimed and resolved on it, whichever column it is in.
        if last == "empty" or (last == "date" and (length - 1, last) in self._whole):
            return False
        # No read cell can have moved if each column up to the last read one is always filled.
        gaps = (column for column in range(self._last_read) if (column, "empty") in self._whole)
        unread = (column for column in self._header.unread() if column < self._last_read)
        if length > self._last_read and next(chain(gaps, unread), None) is None:
            return False
        return any((column, last) in self._whole for column in range(length, self._width))
