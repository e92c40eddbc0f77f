"""Each endpoint's position and queue, in SQLite. They move in one transaction."""

import sqlite3
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from bluffwatch.subscriber.seen import Mark, is_past
from bluffwatch.subscriber.standing import ENDS
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.embedded.folder import make_folder, make_private
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import Notice, Step, handed_over, read_notice
from bluffwatch.workers.notify.routing import Held, steps_for

FORMAT = 2
# A verdict that is sent a second time is recognised among this many of an endpoint's latest.
VERDICTS_REMEMBERED = 200_000

_FORMAT_1 = """
CREATE TABLE IF NOT EXISTS endpoints (
    name TEXT PRIMARY KEY,
    cursor TEXT,
    -- Whether it has yet to compare its open alerts with what fires now.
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
"""
_FORMAT_2 = """
ALTER TABLE queue ADD COLUMN message_id TEXT;
ALTER TABLE queue ADD COLUMN failure TEXT;
ALTER TABLE queue ADD COLUMN step TEXT NOT NULL DEFAULT 'tell';
-- The alert's latest verdict. 0.1.0 kept none, so its endpoints must learn them.
ALTER TABLE open_alerts ADD COLUMN verdict BLOB;
UPDATE endpoints SET learning = 1;
-- Each peer's latest verdict, by which repeats are dropped.
CREATE TABLE latest (
    endpoint TEXT, peer_id TEXT, epoch INTEGER, seq INTEGER, PRIMARY KEY (endpoint, peer_id)
) WITHOUT ROWID;
"""


class Queued(NamedTuple):
    id: int
    peer_id: str
    verdict: bytes
    attempts: int
    # Its `webhook-id`, where that is not its `verdict_id`.
    message_id: str | None
    step: Step


class Backlog(NamedTuple):
    queued: int
    oldest_seconds: float
    refused: int


@contextmanager
def open_database(path: Path) -> Iterator[sqlite3.Connection]:
    make_folder(path.parent)
    try:
        with closing(sqlite3.connect(path, timeout=10, isolation_level="IMMEDIATE")) as db:
            # Verdicts quote agents. SQLite gives the log beside the file the same mode.
            make_private(path)
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise Failure(
                    f"{path} has format {found}, and this release reads {FORMAT}: upgrade"
                )
            # A power cut may undo the last transactions, which only repeats some deliveries.
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA secure_delete = ON")
            if steps := "".join((_FORMAT_1, _FORMAT_2)[found:]):
                db.executescript(f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT}; COMMIT")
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

    def take(
        self, verdicts: Iterable[tuple[Notice, bytes]], cursor: str, *, restated: bool = False
    ) -> None:
        """Queue those that the endpoint wants and has not had, and move its position."""
        with self._db:
            self._queue_wanted(each for each in verdicts if self._is_new(each[0]))
            self._move(cursor, self.learning or restated)

    def open_alerts(self) -> dict[str, bytes | None]:
        """The latest verdict of each alert that the endpoint has been told of, by alert id."""
        return dict(self._run("SELECT alert_id, verdict FROM open_alerts WHERE endpoint = :name"))

    def has_seen(self, verdict_id: str) -> bool:
        query = "SELECT 1 FROM seen WHERE endpoint = :name AND verdict_id = :id"
        return self._run(query, id=verdict_id).fetchone() is not None

    def begin_again(
        self,
        differences: Iterable[tuple[Notice, bytes]],
        firing: Mapping[str, bytes],
        latest: Mapping[str, Mark],
        cursor: str,
    ) -> None:
        """Queue the differences from what fires now, and go on in that history."""
        name = self.endpoint.name
        with self._db:
            self._queue_wanted(differences)
            self._db.executemany(
                "UPDATE open_alerts SET verdict = ? WHERE endpoint = ? AND alert_id = ?",
                ((verdict, name, alert_id) for alert_id, verdict in firing.items()),
            )
            self._run("DELETE FROM latest WHERE endpoint = :name")
            rows = ((name, peer_id, *mark) for peer_id, mark in latest.items())
            self._db.executemany("INSERT INTO latest VALUES (?, ?, ?, ?)", rows)
            self._move(cursor, learning=False)

    def next(self, busy: Collection[int] = (), *, retries: bool = True) -> Queued | None:
        """What to send now, other than the `busy` ids. One that fails holds up only its peer."""
        rows = self._run(
            "SELECT id, peer_id, verdict, attempts, message_id, step FROM queue "
            "WHERE endpoint = :name AND first AND due <= :now AND attempts <= :most "
            "ORDER BY attempts, id LIMIT :limit",
            now=time.time(),
            most=sys.maxsize if retries else 0,
            limit=len(busy) + 1,
        ).fetchall()
        return next((Queued(*row) for row in rows if row[0] not in busy), None)

    def delivered(self, queued: Queued) -> None:
        with self._db:
            self._run("DELETE FROM queue WHERE id = :id", id=queued.id)
            self._promote(queued.peer_id)
        # What has been delivered must not linger in the log, as its peer may have been forgotten.
        if self._run("SELECT 1 FROM queue WHERE endpoint = :name").fetchone() is None:
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def failed(self, queued: Queued, rest_seconds: float, failure: str, *, refused: bool) -> None:
        with self._db:
            self._run(
                "UPDATE queue SET attempts = attempts + 1, due = :due, refused = :refused, "
                "failure = :failure WHERE id = :id",
                failure=failure,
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

    def last_failure(self) -> str | None:
        """Why the oldest verdict that has been tried is still waiting."""
        row = self._run(
            "SELECT failure FROM queue WHERE endpoint = :name AND first AND attempts ORDER BY id"
        ).fetchone()
        return None if row is None else str(row[0] or "")

    def _is_new(self, notice: Notice) -> bool:
        mark = (notice.epoch, notice.seq)
        query = "SELECT epoch, seq FROM latest WHERE endpoint = :name AND peer_id = :peer_id"
        if not is_past(mark, self._run(query, peer_id=notice.peer_id).fetchone() or (0, 0)):
            return False
        row = (self.endpoint.name, notice.peer_id, *mark)
        self._db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?, ?, ?)", row)
        return True

    def _queue_wanted(self, verdicts: Iterable[tuple[Notice, bytes]]) -> None:
        taken = self._row()[2]
        for notice, verdict in verdicts:
            taken += 1
            # A receiver would drop a start that it had before its end, as when a pardon is undone.
            again = self.has_seen(notice.verdict_id)
            insert = "INSERT OR REPLACE INTO seen VALUES (:name, :id, :number)"
            self._run(insert, id=notice.verdict_id, number=taken)
            self._route(notice, verdict, f"{notice.verdict_id}-{taken}" if again else None)
        self._run("UPDATE endpoints SET taken = :taken WHERE name = :name", taken=taken)
        forget = "DELETE FROM seen WHERE endpoint = :name AND number <= :last"
        self._run(forget, last=taken - VERDICTS_REMEMBERED)

    def _route(self, notice: Notice, verdict: bytes, message_id: str | None) -> None:
        where = "FROM open_alerts WHERE endpoint = :name AND alert_id = :id"
        held: Held = "untold"
        if row := self._run(f"SELECT verdict {where}", id=notice.alert_id).fetchone():
            held = read_notice(row[0]) if row[0] else "unknown"
        if (steps := steps_for(self.endpoint, notice, held)) is None:
            return
        if "hand_over" in steps:
            notice = read_notice(verdict := handed_over(verdict))
        if notice.status == "firing":
            insert = "INSERT OR REPLACE INTO open_alerts VALUES (:name, :id, :verdict)"
            self._run(insert, id=notice.alert_id, verdict=verdict)
        elif notice.status in ENDS:
            self._run(f"DELETE {where}", id=notice.alert_id)
        for step in steps:
            name = f"{message_id or notice.verdict_id}-close" if step == "close" else message_id
            self._queue(notice, verdict, step, name)

    def _queue(self, notice: Notice, verdict: bytes, step: Step, message_id: str | None) -> None:
        self._run(
            "INSERT INTO queue "
            "(endpoint, peer_id, alert_id, verdict, queued_at, first, message_id, step) "
            "VALUES (:name, :peer_id, :alert_id, :verdict, :now, 0, :message_id, :step)",
            peer_id=notice.peer_id,
            alert_id=notice.alert_id,
            verdict=verdict,
            now=time.time(),
            message_id=message_id,
            step=step,
        )
        self._promote(notice.peer_id)

    def _move(self, cursor: str, learning: bool) -> None:
        update = "UPDATE endpoints SET cursor = :cursor, learning = :learning WHERE name = :name"
        self._run(update, cursor=cursor, learning=learning)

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
