"""Storing what has changed in a large peer, and not all of it.

A store keeps the record as it last wrote it whole, and beside that one patch, in a cell that only
the store sees. The two give back the very bytes that the fold packed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from zlib import crc32

from msgspec import DecodeError, Raw, msgpack

from bluffwatch.streams.base.cells import CellSource

PATCH = "+"
# A smaller record is always written whole, and a smaller value within one is replaced whole.
# Finding a patch costs three times what packing does, which only a large record repays.
LARGE_BYTES = 8192
_SPLIT_BYTES = 400
# A peer that outgrows its patch within so few commits is then written whole for so many.
_FEW_COMMITS, _REST_COMMITS = 3, 30
_MOST_ITEMS = 128
_BYTES_REMEMBERED = 48 * 1024 * 1024

_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_ARRAYS = frozenset([*range(0x90, 0xA0), 0xDC, 0xDD])
_as_map = msgpack.Decoder(dict[Any, Raw]).decode
_as_array = msgpack.Decoder(list[Raw]).decode
_encode = msgpack.Encoder().encode

# A value's new bytes, or a patch for each of its items that has changed.
_Patch = bytes | dict[Any, "_Patch"]
_Written = dict[str, bytes | None]


class Patcher:
    """It remembers what it has had written, so replace it if a write fails."""

    def __init__(self) -> None:
        # Each record as last written whole, and how often it was patched since. Below 0, it rests.
        self._whole: dict[str, tuple[bytes, int]] = {}
        self._size = 0

    def split(self, peers: Mapping[str, bytes | None]) -> tuple[_Written, _Written]:
        """The peers and the cells to write, where None deletes."""
        records: _Written = {}
        cells: _Written = {}
        for peer_id, packed in peers.items():
            whole, age = self._whole.pop(peer_id, (b"", -1))
            self._size -= len(whole)
            patch, age = None, age + 1
            if packed and age > 0:
                patch = _encode((crc32(whole), _difference(Raw(whole), Raw(packed))))
                if len(patch) > len(whole) * 2 // 3:
                    patch, age = None, -_REST_COMMITS if age <= _FEW_COMMITS else 0
            if patch is None:
                records[peer_id], whole = packed, packed or b""
            cells[PATCH + peer_id] = patch
            if len(whole) >= LARGE_BYTES:
                self._whole[peer_id] = whole, age
                self._size += len(whole)
        while self._size > _BYTES_REMEMBERED:
            for peer_id in list(islice(self._whole, 100)):
                self._size -= len(self._whole.pop(peer_id)[0])
        return records, cells


def read_peers(peers: CellSource, cells: CellSource, ids: Sequence[str]) -> list[bytes | None]:
    """Patches are read first, so that one can only be older than its record, and not fit it."""
    patches = cells([PATCH + peer_id for peer_id in ids])
    return list(map(patched, peers(ids), patches))


def completed(
    records: Iterable[tuple[str, bytes]], read: CellSource
) -> Iterator[tuple[str, bytes]]:
    """Stored records as they are with their patches. `read` gives peers so."""
    rest = iter(records)
    while batch := dict(islice(rest, 500)):
        large = [peer_id for peer_id, record in batch.items() if len(record) >= LARGE_BYTES]
        current = batch | dict(zip(large, read(large) if large else (), strict=True))
        yield from ((peer_id, packed) for peer_id, packed in current.items() if packed is not None)


def patched(record: bytes | None, patch: bytes | None) -> bytes | None:
    """If the patch is damaged, so is what this gives."""
    if record is None or patch is None:
        return record
    try:
        checksum, changes = msgpack.decode(patch, type=tuple[int, Any])
        return bytes(_applied(Raw(record), changes)) if checksum == crc32(record) else record
    except (DecodeError, UnicodeDecodeError, LookupError, TypeError, AttributeError):
        return b""


def _difference(old: Raw, new: Raw) -> _Patch:
    if len(new) >= _SPLIT_BYTES:
        first, old_first = memoryview(new)[0], memoryview(old)[0]
        if first in _MAPS and old_first in _MAPS:
            before, after = _as_map(old), _as_map(new)
            # Keys may have been added, but only at the end, as they would be by `_applied`.
            if _can_rebuild(first, len(after)) and list(after)[: len(before)] == list(before):
                return {
                    key: _difference(before[key], value) if key in before else bytes(value)
                    for key, value in after.items()
                    if value != before.get(key)
                }
        elif first in _ARRAYS and old_first in _ARRAYS:
            olds, news = _as_array(old), _as_array(new)
            if _can_rebuild(first, len(news)) and len(olds) <= len(news):
                return {
                    place: _difference(olds[place], value) if place < len(olds) else bytes(value)
                    for place, value in enumerate(news)
                    if place >= len(olds) or value != olds[place]
                }
    return bytes(new)


def _can_rebuild(first: int, items: int) -> bool:
    """A struct that omits its defaults may keep a long header, which `_applied` would shorten."""
    has_short_header = first < 0xA0
    return items <= _MOST_ITEMS and has_short_header == (items < 16)


def _applied(old: Raw, patch: _Patch) -> Raw:
    if isinstance(patch, bytes):
        return Raw(patch)
    is_map = memoryview(old)[0] in _MAPS
    items = _as_map(old) if is_map else dict(enumerate(_as_array(old)))
    for key, change in patch.items():
        items[key] = _applied(items.get(key, old), change)
    return Raw(_encode(items if is_map else list(items.values())))
