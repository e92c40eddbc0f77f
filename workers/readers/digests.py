"""A number for each of any quantity of digests, in bounded memory."""

import sqlite3
from collections.abc import Iterable
from hashlib import blake2b

from msgspec import msgpack

from bluffwatch.transport.errors import Failure

MAX_IN_MEMORY = 200_000
_LOOKUP = 900
_pack = msgpack.Encoder().encode


def digests_of(values: Iterable[object], size: int) -> list[str]:
    return [blake2b(packed, digest_size=size).hexdigest() for packed in map(_pack, values)]


class DigestTable:
    """Beyond `in_memory` entries, they move to a temporary database."""

    def __init__(self, in_memory: int = MAX_IN_MEMORY) -> None:
        self._in_memory = in_memory
        self._recent: dict[str, int] = {}
        self._spilled: sqlite3.Connection | None = None

    def holding(self, digests: list[str]) -> dict[str, int]:
        """A dict with all that is known of these digests, to change until the next call."""
        if len(self._recent) >= self._in_memory:
            self._spill()
        if self._spilled:
            wanted = [each for each in digests if each not in self._recent]
            for start in range(0, len(wanted), _LOOKUP):
                some = wanted[start : start + _LOOKUP]
                query = f"SELECT * FROM seen WHERE digest IN ({','.join('?' * len(some))})"
                self._recent.update(self._spilled.execute(query, some))
        return self._recent

    def close(self) -> None:
        if self._spilled:
            self._spilled.close()

    def _spill(self) -> None:
        if self._spilled is None:
            # An empty name is a private file that SQLite deletes.
            self._spilled = sqlite3.connect("")
            self._spilled.executescript(
                "PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000;"
                "CREATE TABLE seen (digest TEXT PRIMARY KEY, number INTEGER) WITHOUT ROWID"
            )
        rows = ((digest, self._recent[digest]) for digest in sorted(self._recent))
        try:
            with self._spilled:
                self._spilled.executemany("REPLACE INTO seen VALUES (?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise Failure(f"cannot write a temporary file ({error}): see TMPDIR") from None
        self._recent.clear()
