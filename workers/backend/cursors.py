"""Places in an output's log."""

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b
from re import compile as pattern
from types import MappingProxyType
from typing import NamedTuple, Self

from bluffwatch.schemas.http import END, START
from bluffwatch.streams.fold.header import EPOCH
from bluffwatch.transport.errors import CursorExpired
from bluffwatch.workers.backend.errors import Refused

# What the cursors of a team's token begin with. Only a server can open those.
SEALED = "t."
_TEXT = pattern(r"([0-9a-f]{12})((?:-[0-9a-f]{1,15})+)")


def log_name(identity: str) -> str:
    """What cursors call a log. `identity` must change when the log is made anew.

    The epoch is in the name, since a new fold may tell the end of the old one's history otherwise.
    """
    return blake2b(f"{identity}/{EPOCH}".encode(), digest_size=6).hexdigest()


class Cursor(NamedTuple):
    """The next offset to read in each partition of one log."""

    log: str
    offsets: tuple[int, ...]

    def __str__(self) -> str:
        return "-".join([self.log, *(f"{offset:x}" for offset in self.offsets)])

    @classmethod
    def parse(cls, text: str) -> Self | None:
        found = _TEXT.fullmatch(text)
        if found is None:
            return None
        return cls(found[1], tuple(int(each, 16) for each in found[2][1:].split("-")))

    def past(self, read: Iterable[tuple[int, int]]) -> "Cursor":
        """The cursor after reading these partitions and offsets, in this order."""
        offsets = list(self.offsets)
        for partition, offset in read:
            offsets[partition] = offset + 1
        return Cursor(self.log, tuple(offsets))

    def has_reached(self, end: "Cursor") -> bool:
        return all(at >= last for at, last in zip(self.offsets, end.offsets, strict=True))


class Bounds(NamedTuple):
    """What a log holds now."""

    start: Cursor
    end: Cursor
    # The log's earlier names, each with the offsets at which it ceased to have that name.
    earlier: Mapping[str, tuple[int, ...]] = MappingProxyType({})

    @classmethod
    def of(cls, identity: str, partitions: Sequence[tuple[int, int]]) -> Self:
        log = log_name(identity)
        starts, ends = zip(*partitions, strict=True)
        return cls(Cursor(log, starts), Cursor(log, ends))

    def find(self, text: str) -> Cursor:
        """The place that `START`, `END` or a cursor's text names."""
        if text in (START, END):
            return self.start if text == START else self.end
        cursor = Cursor.parse(text)
        if cursor is None:
            raise Refused("invalid", f"the cursor must be {START}, {END}, or one from an answer")
        return self.resume(cursor)

    def resume(self, cursor: Cursor) -> Cursor:
        """Raises CursorExpired unless everything after the cursor is still here."""
        added = len(self.end.offsets) - len(cursor.offsets)
        ends = self.end.offsets if cursor.log == self.end.log else self.earlier.get(cursor.log)
        if ends is None or added < 0:
            raise CursorExpired(
                "the cursor belongs to another feed or store, or is from before an upgrade or a "
                "restore"
            )
        offsets = cursor.offsets + (0,) * added
        for first, offset, end in zip(self.start.offsets, offsets, ends, strict=True):
            if offset < first:
                raise CursorExpired("retention has removed what followed the cursor")
            if offset > end:
                raise CursorExpired("the cursor is past the end, so the log was rolled back")
        return Cursor(self.end.log, offsets)

    def before_end(self, count: int) -> Cursor:
        """The last `count` of each partition, which hold the newest `count` of all."""
        pairs = zip(self.start.offsets, self.end.offsets, strict=True)
        return Cursor(self.end.log, tuple(max(first, end - count) for first, end in pairs))
