"""The ledger's events as lines that `replay` and `publish --backfill` read back."""

import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from heapq import merge
from typing import NamedTuple

from msgspec import Raw, json, structs

from bluffwatch.schemas.events import Backfill, DrawKey, Event, Key, Observation, PeerEvent, Spans
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.times import BEFORE_ALL, to_datetime
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.fold.header import Header
from bluffwatch.streams.intake.ledger import Entry, LedgerRecord
from bluffwatch.workers.audit.scratch import ScratchPartition

# What a backfill held, and what was derived from spans, are entries of their own. The key
# is a secret.
_UNEXPORTED = (Backfill, Spans, DrawKey)

_TABLES = """
CREATE TABLE lines (part INTEGER, due INTEGER, time INTEGER, broadcast BLOB, peer TEXT, line BLOB);
CREATE INDEX lines_in_order ON lines (part, due);
CREATE TABLE keys (event BLOB);
CREATE TABLE refused (broadcast BLOB PRIMARY KEY) WITHOUT ROWID;
"""

# By input partition: the offset and index of a broadcast.
_Places = dict[bytes, tuple[int, int]]


class _Line(NamedTuple):
    time: int
    # Empty for an event about one peer. A broadcast has its position, which all partitions share.
    broadcast: bytes
    peer_id: str | None
    event: bytes


class EventLines:
    """Each event that the fold accepted, once, with its append time as `at`.

    The new `at` would break signatures, so they are dropped, and keys for events go last: the
    history is not refused as unsigned, and what follows it must be signed again.
    """

    _header: Header
    _clock: int

    def __init__(self, db: sqlite3.Connection, partitions: int) -> None:
        self._db, self._partitions = db, partitions
        self._latest = BEFORE_ALL
        # The last broadcasts that an earlier export had.
        self._earlier: _Places = {}
        db.executescript(_TABLES)

    def begin(self, fold: Fold) -> None:
        self._header, self._clock = fold.header, fold.header.clock

    def take(
        self, record: LedgerRecord, accepted: list[Entry], refused: list[Entry], is_new: bool
    ) -> None:
        # Only partition 0 reports a refused broadcast, and it is read first.
        names = filter(None, (_broadcast_name(record, entry) for entry in refused))
        self._db.executemany("INSERT OR IGNORE INTO refused VALUES (?)", zip(names))
        partition, rows = self._header.partition, []
        for entry in accepted if is_new else ():
            time, event, broadcast = entry[2], entry[3], _broadcast_name(record, entry)
            if isinstance(event, _UNEXPORTED):
                continue
            self._latest = max(self._latest, time)
            if not (isinstance(event, Key) and event.use == "events"):
                # After a backlog the ledger is not in time order. Entries are put in order, but
                # none goes before one that the fold's clock had already passed.
                due = max(record.appended or time, self._clock)
                peer_id = getattr(event, "peer_id", None)
                rows.append((partition, due, time, broadcast, peer_id, _as_json(event, time)))
            elif partition == 0:
                self._db.execute("INSERT INTO keys VALUES (?)", (json.encode(event),))
        self._db.executemany("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?)", rows)
        self._clock = self._header.clock

    def before_storing(self, stored: ScratchPartition, is_new: bool) -> None:
        if self._header.partition == 0 and not is_new:
            self._earlier = {name.encode(): at for name, at in self._header.positions.items()}

    def in_order(self, policy: Policy) -> Iterator[tuple[str | None, bytes]]:
        query = (
            "SELECT time, broadcast, peer, line FROM lines "
            "WHERE part = ? AND broadcast NOT IN refused ORDER BY due, rowid"
        )
        parts = [map(_Line._make, self._db.execute(query, (n,))) for n in range(self._partitions)]
        others = [_Follower(lines, dict(self._earlier)) for lines in parts[1:]]
        yield from ((line.peer_id, line.event) for line in _in_order(parts[0], others))
        for (key,) in self._db.execute("SELECT event FROM keys ORDER BY rowid"):
            yield None, _as_json(json.decode(key, type=Key), self._latest + 1)


def without_statement(line: bytes) -> bytes:
    if b'"statement":' not in line:
        return line
    members = json.decode(line, type=dict[str, Raw])
    members.pop("statement", None)
    return json.encode(members) + b"\n"


def _broadcast_name(record: LedgerRecord, entry: Entry) -> bytes:
    if getattr(entry[3], "peer_id", None) is not None:
        return b""
    return f"{record.topic}/{record.partition}/{record.topic_id}/{entry[0]}/{entry[1]}".encode()


def _as_json(event: Event, time: int) -> bytes:
    plain = structs.replace(event, at=to_datetime(time), signature=None)
    if event.signature is not None:
        # The signature is what made a replayed event count once, so an id takes its place.
        name = f"signed-{sha256(event.signature.value.encode()).hexdigest()[:32]}"
        if isinstance(plain, Observation):
            plain.observation_id = plain.observation_id or name
        elif isinstance(plain, PeerEvent):
            plain.event_id = plain.event_id or name
    return json.encode(plain) + b"\n"


def _in_order(first: Iterator[_Line], others: list["_Follower"]) -> Iterator[_Line]:
    """Partition 0's broadcasts, each after what came before it in any partition."""
    while True:
        stop: list[_Line] = []
        own = _until_broadcast(first, stop)
        yield from merge(own, *(each.run() for each in others), key=lambda line: line.time)
        if not stop:
            break
        yield stop[0]
        for each in others:
            each.let_pass(stop[0].broadcast)
    yield from merge(*(each.rest() for each in others), key=lambda line: line.time)


def _until_broadcast(lines: Iterator[_Line], stop: list[_Line]) -> Iterator[_Line]:
    for line in lines:
        if line.broadcast:
            stop.append(line)
            return
        yield line


class _Follower:
    """A partition that waits at each broadcast until partition 0 has written it."""

    def __init__(self, lines: Iterator[_Line], written: _Places) -> None:
        self._lines = lines
        self._waiting: list[_Line] = []
        self._written = written

    def let_pass(self, broadcast: bytes) -> None:
        source, place = _split(broadcast)
        self._written[source] = place

    def run(self) -> Iterator[_Line]:
        while True:
            if self._waiting:
                source, place = _split(self._waiting[0].broadcast)
                if place > self._written.get(source, (-1, 0)):
                    return
                self._waiting.clear()
            yield from _until_broadcast(self._lines, self._waiting)
            if not self._waiting:
                return

    def rest(self) -> Iterator[_Line]:
        return (line for line in self._lines if not line.broadcast)


def _split(broadcast: bytes) -> tuple[bytes, tuple[int, int]]:
    source, offset, index = broadcast.rsplit(b"/", 2)
    return source, (int(offset), int(index))
