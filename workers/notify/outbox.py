"""Each endpoint's position and queue, in SQLite. They move in one transaction."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.embedded.folder import make_folder
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import Notice

FORMAT = 1
# Repeats are recognised among this many of an endpoint's latest verdicts.
VERDICTS_REMEMBERED = 200_000

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS endpoints (
    name TEXT PRIMARY KEY,
    cursor TEXT,
    -- A new endpoint reads the past only to learn what still fires.
    learning INTEGER NOT NULL,
    taken INTEGER NOT NULL DEFAULT 0,
    -- The digest of the URL that answered 410.
    gone TEXT
);
CREATE TABLE IF NOT EXISTS queue (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    endpoint TEXT NOT NULL,
    peer_id TEXT NOT NULL,
    alert_id TEXT NOT NULL,
    verdict BLOB NOT NULL,
    queued_at REAL NOT NULL,
    -- Only the first of a peer's verdicts may be sent.
    first INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL NOT NULL DEFAULT 0,
    refused INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS queue_in_order ON queue (endpoint, id);
CREATE INDEX IF NOT EXISTS queue_by_peer ON queue (endpoint, peer_id, id);
CREATE INDEX IF NOT EXISTS queue_to_send ON queue (endpoint, attempts, id) WHERE first;
-- Alerts whose firing passed the filter, so that their updates and their end pass too.
CREATE TABLE IF NOT EXISTS open_alerts (
    endpoint TEXT, alert_id TEXT, PRIMARY KEY (endpoint, alert_id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS seen (
    endpoint TEXT, verdict_id TEXT, number INTEGER NOT NULL, PRIMARY KEY (endpoint, verdict_id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS seen_in_order ON seen (endpoint, number);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Queued(NamedTuple):
    id: int
    peer_id: str
    verdict: bytes
    attempts: int


class Backlog(NamedTuple):
    queued: int
    oldest_seconds: float
    refused: int


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    make_folder(path.parent)
    try:
        with closing(sqlite3.connect(path, timeout=10, isolation_level="IMMEDIATE")) as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise Failure(
                    f"{path} has format {found}, and this release reads {FORMAT}: upgrade"
                )
            # A power cut may undo the last transactions, which only repeats some deliveries.
            db.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
            yield db
    except sqlite3.Error as error:
        raise Failure(f"cannot use the notifier's state in {path}: {error}") from None


class Outbox:
    def __init__(self, db: sqlite3.Connection, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._db = db
        with db:
            self._run(
                "INSERT OR IGNORE INTO endpoints (name, learning) VALUES (:name, :learning)",
                learning=not endpoint.history,
            )

    @property
    def cursor(self) -> str | None:
        cursor: str | None = self._row()[0]
        return cursor

    @property
    def learning(self) -> bool:
        return bool(self._row()[1])

    @property
    def disabled(self) -> bool:
        """A new URL enables it again."""
        return bool(self._row()[3] == self.endpoint.url_digest)

    def set_disabled(self, disabled: bool) -> None:
        with self._db:
            gone = self.endpoint.url_digest if disabled else None
            self._run("UPDATE endpoints SET gone = :gone WHERE name = :name", gone=gone)

    def take(self, verdicts: Iterable[tuple[Notice, bytes]], cursor: str, caught_up: bool) -> None:
        """Queue those that the endpoint wants and has not had, and move its position."""
        _, learning, taken, _ = self._row()
        with self._db:
            for notice, verdict in verdicts:
                if self._is_new(notice, taken + 1):
                    taken += 1
                    if self._passes(notice):
                        self._queue(notice, verdict, bool(learning))
            self._run(
                "UPDATE endpoints SET cursor = :cursor, learning = :learning, taken = :taken "
                "WHERE name = :name",
                cursor=cursor,
                learning=learning and not caught_up,
                taken=taken,
            )
            self._run(
                "DELETE FROM seen WHERE endpoint = :name AND number <= :last",
                last=taken - VERDICTS_REMEMBERED,
            )

    def next(self) -> Queued | None:
        """What to send now. One that keeps failing holds up only its own peer."""
        row = self._run(
            "SELECT id, peer_id, verdict, attempts FROM queue "
            "WHERE endpoint = :name AND first AND due <= :now ORDER BY attempts, id LIMIT 1",
            now=time.time(),
        ).fetchone()
        return None if row is None else Queued(*row)

    def delivered(self, queued: Queued) -> None:
        with self._db:
            self._run("DELETE FROM queue WHERE id = :id", id=queued.id)
            self._promote(queued.peer_id)

    def failed(self, queued: Queued, rest_seconds: float, *, refused: bool) -> None:
        with self._db:
            self._run(
                "UPDATE queue SET attempts = attempts + 1, due = :due, refused = :refused "
                "WHERE id = :id",
                id=queued.id,
                due=time.time() + rest_seconds,
                refused=refused,
            )

    def retry_now(self) -> None:
        with self._db:
            self._run("UPDATE queue SET due = 0 WHERE endpoint = :name AND due")

    def skip_refused(self) -> int:
        """Give up on the verdicts whose content the endpoint has refused. Returns how many."""
        with self._db:
            where = "FROM queue WHERE endpoint = :name AND refused"
            peers = self._run(f"SELECT peer_id {where}").fetchall()
            self._run(f"DELETE {where}")
            for (peer_id,) in peers:
                self._promote(peer_id)
        return len(peers)

    def backlog(self) -> Backlog:
        queued, refused, oldest = self._run(
            "SELECT (SELECT count(*) FROM queue WHERE endpoint = :name), "
            "(SELECT count(*) FROM queue WHERE endpoint = :name AND first AND refused), "
            "(SELECT queued_at FROM queue WHERE endpoint = :name ORDER BY id LIMIT 1)"
        ).fetchone()
        return Backlog(queued, max(0.0, time.time() - oldest) if queued else 0.0, refused)

    def _is_new(self, notice: Notice, number: int) -> bool:
        # By id, not by `seq`, which starts again when a deployment is made anew.
        insert = "INSERT OR IGNORE INTO seen VALUES (:name, :id, :number)"
        return bool(self._run(insert, id=notice.verdict_id, number=number).rowcount)

    def _passes(self, notice: Notice) -> bool:
        wanted = self.endpoint.wants(notice.kind, notice.severity)
        forget = "DELETE FROM open_alerts WHERE endpoint = :name AND alert_id = :id"
        passes = bool(self._run(forget, id=notice.alert_id).rowcount) or wanted
        if passes and notice.status == "firing":
            self._run("INSERT INTO open_alerts VALUES (:name, :id)", id=notice.alert_id)
        return passes

    def _queue(self, notice: Notice, verdict: bytes, learning: bool) -> None:
        ids = {"peer_id": notice.peer_id, "alert_id": notice.alert_id}
        if learning:
            self._run(
                "DELETE FROM queue "
                "WHERE endpoint = :name AND peer_id = :peer_id AND alert_id = :alert_id",
                **ids,
            )
        if not learning or notice.status == "firing":
            self._run(
                "INSERT INTO queue (endpoint, peer_id, alert_id, verdict, queued_at, first) "
                "VALUES (:name, :peer_id, :alert_id, :verdict, :now, 0)",
                **ids,
                verdict=verdict,
                now=time.time(),
            )
        self._promote(notice.peer_id)

    def _promote(self, peer_id: str) -> None:
        self._run(
            "UPDATE queue SET first = 1 WHERE id = "
            "(SELECT min(id) FROM queue WHERE endpoint = :name AND peer_id = :peer_id)",
            peer_id=peer_id,
        )

    def _row(self) -> tuple[str | None, int, int, str | None]:
        query = "SELECT cursor, learning, taken, gone FROM endpoints WHERE name = :name"
        return self._run(query).fetchone()  # type: ignore[no-any-return]

    def _run(self, statement: str, **values: object) -> sqlite3.Cursor:
        return self._db.execute(statement, {"name": self.endpoint.name, **values})
