"""Reading the store, from any thread or process, whether or not a server writes to it."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from bluffwatch.schemas.outputs import OutputTopic
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.embedded.database import FILE_NAME, open_for_reading, sqlite_errors

_KEYS_AT_ONCE = 512
_IDLE_CONNECTIONS = 8


class Snapshot:
    """The store at one commit, and its `StoredState`: the state is the fold of exactly `ledger`."""

    partitions = 1

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    @property
    def store_id(self) -> str:
        return str(self._db.execute("SELECT id FROM store").fetchone()[0])

    def header(self, partition: int = 0) -> bytes | None:
        header: bytes | None = self._db.execute("SELECT header FROM store").fetchone()[0]
        return header

    def peer(self, partition: int, peer_id: str) -> bytes | None:
        row = self._db.execute("SELECT state FROM peers WHERE peer_id = ?", (peer_id,)).fetchone()
        return row[0] if row else None

    def peers(self, partition: int = 0) -> Iterator[tuple[str, bytes]]:
        return self._db.execute("SELECT peer_id, state FROM peers")

    def cells(self, partition: int, keys: Sequence[str]) -> Sequence[bytes | None]:
        wanted = [key.encode() for key in keys]
        found: dict[bytes, bytes] = {}
        for start in range(0, len(wanted), _KEYS_AT_ONCE):
            some = wanted[start : start + _KEYS_AT_ONCE]
            # Padded to a power of two, so that a few prepared statements serve every size.
            size = 1 << (len(some) - 1).bit_length()
            query = f"SELECT key, value FROM cells WHERE key IN (?{',?' * (size - 1)})"
            found.update(self._db.execute(query, some + some[:1] * (size - len(some))))
        return list(map(found.get, wanted))

    def all_cells(self) -> Iterator[tuple[str, bytes]]:
        rows = self._db.execute("SELECT key, value FROM cells")
        return ((key.decode(), value) for key, value in rows)

    def ledger(self, start: int = 0) -> Iterator[bytes]:
        """Packed ledger records, in order."""
        query = "SELECT record FROM ledger WHERE number >= ? ORDER BY number"
        return (record for (record,) in self._db.execute(query, (start,)))

    def verdicts(self) -> Iterator[bytes]:
        """Every verdict, as it was published."""
        return (body for _, body in self.outputs("verdicts", *self.bounds("verdicts")))

    def bounds(self, table: str) -> tuple[int, int]:
        """The first number that the ledger or an output still holds, and the next one."""
        first, last = self._db.execute(
            f"SELECT (SELECT min(number) FROM {table}), (SELECT max(number) FROM {table})"
        ).fetchone()
        return (0, 0) if last is None else (first, last + 1)

    def outputs(
        self, topic: OutputTopic, start: int, end: int, owner: str | None = None, limit: int = -1
    ) -> Iterator[tuple[int, bytes]]:
        return self._db.execute(
            f"SELECT number, body FROM {topic} WHERE number >= :start AND number < :end"
            " AND (:owner IS NULL OR owner = :owner) ORDER BY number LIMIT :limit",
            {"start": start, "end": end, "owner": owner, "limit": limit},
        )


class Readers:
    """Lends out snapshots. One that is held for long makes the write-ahead log grow."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._idle: deque[sqlite3.Connection] = deque()

    @contextmanager
    def snapshot(self) -> Iterator[Snapshot]:
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._open()
        try:
            with sqlite_errors(self._folder):
                db.execute("BEGIN")
                yield Snapshot(db)
                db.execute("ROLLBACK")
        except BaseException:
            db.close()
            raise
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append(db)
        else:
            db.close()

    def _open(self) -> sqlite3.Connection:
        require_store(self._folder)
        return open_for_reading(self._folder)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def require_store(folder: Path) -> None:
    if not (folder / FILE_NAME).is_file():
        raise Failure(
            f"there is no data in {folder}: run `bluffwatch serve` here first, or give --data for "
            "another folder, --url for a server, or --kafka and --redis for a cluster"
        )


@contextmanager
def open_snapshot(folder: Path) -> Iterator[Snapshot]:
    """One snapshot of a data folder. It creates nothing."""
    with closing(Readers(folder)) as readers, readers.snapshot() as snapshot:
        yield snapshot
