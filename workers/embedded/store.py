"""Writing the store: ledger records, the state that they lead to and their outputs, all or none."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Error as SqliteError

from msgspec import json

from bluffwatch.schemas.outputs import OUTPUT_TOPICS, OutputTopic, Rejection
from bluffwatch.streams.fold import Changes, Fold, Outputs
from bluffwatch.streams.ledger import decode_record
from bluffwatch.workers.embedded.database import open_for_writing, sqlite_errors
from bluffwatch.workers.embedded.snapshot import Snapshot
from bluffwatch.workers.telemetry import Observer


class Store:
    """For one thread at a time, which holds the folder's lock."""

    def __init__(self, folder: Path, kept: Mapping[OutputTopic, int], observer: Observer) -> None:
        """`kept` is how many of each output to keep. One that it leaves out is kept for ever."""
        self._folder = folder
        self._kept = kept
        self._observer = observer
        self._db = open_for_writing(folder)
        self._stored = Snapshot(self._db)
        self._fold: Fold | None = None
        # The next event's offset, the time of the last commit, and each table's next number.
        self.inputs = self.time = 0
        self.ends: dict[str, int] = {}

    def load(self) -> Fold:
        """The fold as of the last commit. After a failure it is read from the file again."""
        if self._fold is None:
            stored = self._stored
            with sqlite_errors(self._folder):
                self.inputs, self.time = self._db.execute(
                    "SELECT inputs, time FROM store"
                ).fetchone()
                self.ends = {name: stored.bounds(name)[1] for name in ("ledger", *OUTPUT_TOPICS)}
                header, peers = stored.header(), dict(stored.peers())
            self._fold = Fold(0, 1, header, peers, lambda keys: stored.cells(0, keys))
            self._observer.partition_gained(0, self._fold)
        return self._fold

    def commit(
        self, records: Sequence[bytes], rejected: Sequence[Rejection], inputs: int, now: int
    ) -> Outputs:
        """Fold packed records, and return once all is on disk. `rejected` never reached them."""
        fold = self.load()
        try:
            with sqlite_errors(self._folder):
                self._db.execute("BEGIN IMMEDIATE")
                # From the packed form, so that folding the ledger again gives the same bytes.
                outputs = fold.apply([decode_record(record) for record in records])
                started = time.monotonic()
                ends = self._append(records, outputs, [*rejected, *outputs.rejected])
                self._store(fold.take_changes(), inputs, now)
                self._db.execute("COMMIT")
        except BaseException:
            self._forget()
            raise
        self.inputs, self.time, self.ends = inputs, now, ends
        self._observer.committed(time.monotonic() - started)
        return outputs

    def _append(
        self, records: Sequence[bytes], outputs: Outputs, rejected: Sequence[Rejection]
    ) -> dict[str, int]:
        db, ends = self._db, dict(self.ends)
        db.executemany("INSERT INTO ledger VALUES (?, ?)", enumerate(records, ends["ledger"]))
        ends["ledger"] += len(records)
        published: dict[OutputTopic, Sequence[tuple[str | None, bytes]]] = {
            "assessments": outputs.assessments,
            "verdicts": outputs.verdicts,
            "rejected": [(each.sender_id, json.encode(each)) for each in rejected],
        }
        for topic, items in published.items():
            if not items:
                continue
            rows = [(number, *item) for number, item in enumerate(items, ends[topic])]
            ends[topic] += len(rows)
            db.executemany(f"INSERT INTO {topic} VALUES (?, ?, ?)", rows)
            if topic in self._kept:
                db.execute(
                    f"DELETE FROM {topic} WHERE number < ?", (ends[topic] - self._kept[topic],)
                )
        return ends

    def _store(self, changes: Changes, inputs: int, now: int) -> None:
        db, cells = self._db, sorted(changes.cells.items())
        db.execute(
            "UPDATE store SET inputs = ?, time = ?, header = ?", (inputs, now, changes.header)
        )
        db.executemany(
            "INSERT INTO peers VALUES (?, ?) ON CONFLICT (peer_id)"
            " DO UPDATE SET state = excluded.state",
            changes.peers.items(),
        )
        db.executemany(
            "INSERT OR REPLACE INTO cells VALUES (?, ?)",
            [(key.encode(), value) for key, value in cells if value is not None],
        )
        db.executemany(
            "DELETE FROM cells WHERE key = ?",
            [(key.encode(),) for key, value in cells if value is None],
        )

    def _forget(self) -> None:
        """The fold has run ahead of the file."""
        self._observer.partition_lost(0)
        self._fold = None
        with suppress(SqliteError):
            self._db.rollback()
            # Lets the log start again from its beginning, in space that it already has.
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        if self._fold is not None:
            self._observer.partition_lost(0)
        self._db.close()
