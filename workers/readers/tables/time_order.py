"""Sorting a table's dated events in bounded memory."""

from collections.abc import Iterator
from heapq import merge
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO

from msgspec import msgpack

from bluffwatch.schemas.events import Claim, Observation, Resolution

MAX_IN_MEMORY = 100_000
_BLOCK = 128

# The time, 0 for a claim or 1 for a resolution, and the line: no two events share all three.
Dated = tuple[int, int, int, Claim | Resolution | Observation]

_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(list[Dated]).decode


class TimeOrder:
    """Extend `waiting` and call `make_room`; at the end, iterate once."""

    def __init__(self, in_memory: int = MAX_IN_MEMORY) -> None:
        self.waiting: list[Dated] = []
        self._in_memory = in_memory
        self._file: IO[bytes] | None = None
        # Where each sorted run starts and ends in the file.
        self._runs: list[tuple[int, int]] = []
        self._spilled = 0

    def __len__(self) -> int:
        return self._spilled + len(self.waiting)

    def make_room(self) -> None:
        if len(self.waiting) < self._in_memory:
            return
        file = self._file = self._file or TemporaryFile()  # noqa: SIM115
        start = file.seek(0, SEEK_END)
        self.waiting.sort()
        for index in range(0, len(self.waiting), _BLOCK):
            block = _pack(self.waiting[index : index + _BLOCK])
            file.write(len(block).to_bytes(4) + block)
        self._runs.append((start, file.tell()))
        self._spilled += len(self.waiting)
        self.waiting.clear()

    def __iter__(self) -> Iterator[Dated]:
        self.waiting.sort()
        if self._file is None:
            return iter(self.waiting)
        return merge(self.waiting, *(_read_run(self._file, *run) for run in self._runs))

    def close(self) -> None:
        if self._file:
            self._file.close()


def _read_run(file: IO[bytes], start: int, end: int) -> Iterator[Dated]:
    while start < end:
        file.seek(start)
        block = file.read(int.from_bytes(file.read(4)))
        start = file.tell()
        yield from _unpack(block)
