"""A partition's state in a temporary database, so that folding it again takes little memory."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial

from bluffwatch.streams.base.cells import Source
from bluffwatch.streams.fold.fold import Changes, Fold
from bluffwatch.streams.intake.checkpoints import Piece
from bluffwatch.transport.errors import Failure

_TABLES = ("peers", "cells")


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """SQLite makes the file private, and it is gone once it is closed or the process dies."""
    try:
        with closing(sqlite3.connect("")) as db:
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000")
            yield db
    except sqlite3.Error as error:
        raise Failure(f"cannot work in the folder for temporary files (TMPDIR): {error}") from None


class ScratchPartition:
    """It replaces any that `db` held. Keys hold NULs, so they are stored as bytes."""

    def __init__(self, db: sqlite3.Connection, start: Iterable[Piece]) -> None:
        self._db = db
        self._header: bytes | None = None
        # Of the first ledger record that `start` does not cover.
        self.offset = 0
        for table in _TABLES:
            db.execute(f"DROP TABLE IF EXISTS {table}")
            db.execute(f"CREATE TABLE {table} (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")
        for piece in start:
            self._write(piece.peers, piece.cells)
            self._header, self.offset = piece.header, piece.offset

    def load(self, partition: int, partitions: int) -> Fold:
        source = Source(partial(self._read, "peers"), self.cells, self._scan)
        fold = Fold(partition, partitions, self._header, source, assess=False)
        if fold.header.needs_migration:
            peer_ids = [key.decode() for (key,) in self._db.execute("SELECT key FROM peers")]
            for _ in fold.migrate(peer_ids):
                self.store(fold.take_changes())
        return fold

    def store(self, changes: Changes) -> None:
        self._write(changes.peers, changes.cells)

    def cells(self, keys: Sequence[str]) -> list[bytes | None]:
        return self._read("cells", keys)

    def _read(self, table: str, keys: Sequence[str]) -> list[bytes | None]:
        query, ask = f"SELECT value FROM {table} WHERE key = ?", self._db.execute
        return [(ask(query, (key.encode(),)).fetchone() or (None,))[0] for key in keys]

    def _scan(self, start: str, end: str, limit: int) -> list[str]:
        query = "SELECT key FROM cells WHERE key >= ? AND key < ? ORDER BY key LIMIT ?"
        rows = self._db.execute(query, (start.encode(), end.encode(), limit))
        return [key.decode() for (key,) in rows]

    def _write(self, *changes: Mapping[str, bytes | None]) -> None:
        for table, changed in zip(_TABLES, changes, strict=True):
            kept = ((key.encode(), value) for key, value in changed.items() if value is not None)
            gone = ((key.encode(),) for key, value in changed.items() if value is None)
            self._db.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", kept)
            self._db.executemany(f"DELETE FROM {table} WHERE key = ?", gone)
