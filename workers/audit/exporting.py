"""An export: the ledger is folded again, and what came after a cursor is written as JSON Lines.

Folding is the only way to know a repeat, or a forgery, from the real thing.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Protocol

from msgspec import Struct

from bluffwatch.schemas.exports import Subject
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.intake.ledger import Entry, LedgerRecord
from bluffwatch.transport.errors import CursorExpired
from bluffwatch.workers.audit.claim_lines import ClaimLines
from bluffwatch.workers.audit.event_lines import EventLines, without_statement
from bluffwatch.workers.audit.scratch import ScratchPartition, scratch_database
from bluffwatch.workers.audit.starting import earliest_pieces, ledger_ends
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.cursors import Cursor
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.teams import require_teams

# The fold's changes are stored once it weighs this, in cells.
_HELD_WEIGHT = 50_000
_OTHER_HISTORY = (
    "the cursor belongs to another deployment, to another sort of export or other teams, or to a "
    "history that a restore undid"
)


class Wanted(Struct, kw_only=True):
    subject: Subject = "events"
    cursor: str | None = None
    # Empty for the whole fleet.
    teams: tuple[str, ...] = ()
    # A server has checked the teams. It gives no older statements, if the policy now stores none.
    served: bool = False


class Exported(Struct):
    count: int
    cursor: str


class Lines(Protocol):
    """Gathers one subject's lines from each partition in turn. `is_new` means past the cursor."""

    def begin(self, fold: Fold) -> None: ...

    def take(
        self, record: LedgerRecord, accepted: list[Entry], refused: list[Entry], is_new: bool
    ) -> None:
        """The fold has just been given this record."""

    def before_storing(self, stored: ScratchPartition, is_new: bool) -> None: ...

    def in_order(self, policy: Policy) -> Iterator[tuple[str | None, bytes]]:
        """Each line, with the peer that it is about."""


def export(
    backend: DirectBackend, wanted: Wanted, output: IO[bytes], snapshot: Path | None = None
) -> Exported:
    """Nothing is written unless the cursor is good. Raises CursorExpired, or Refused."""
    ends = ledger_ends(backend)
    since = _parsed(wanted.cursor, ends)
    with scratch_database() as db:
        lines: Lines = ClaimLines(db) if wanted.subject == "claims" else EventLines(db, len(ends))
        before, after, policy = [], [], Policy()
        for partition, end in enumerate(ends):
            refold = _Refold(db, backend, snapshot, partition, len(ends), lines)
            before.append(refold.up_to(since.offsets[partition] if since else None, is_new=False))
            after.append(refold.up_to(end, is_new=True))
            policy = refold.fold.policy if partition == 0 else policy
        if since and since.log != _name(wanted, before):
            raise CursorExpired(_OTHER_HISTORY)
        if not wanted.served:
            require_teams(policy, wanted.teams)
        count, wordless = 0, wanted.served and not policy.store_statements
        for peer_id, line in lines.in_order(policy):
            if not wanted.teams or (peer_id and policy.team_of(peer_id) in wanted.teams):
                output.write(without_statement(line) if wordless else line)
                count += 1
    return Exported(count, str(Cursor(_name(wanted, after), tuple(ends))))


def _parsed(text: str | None, ends: Sequence[int]) -> Cursor | None:
    if text is None:
        return None
    if (cursor := Cursor.parse(text)) is None:
        raise Refused("invalid", "the cursor must be one that an export gave")
    if len(cursor.offsets) != len(ends) or not Cursor("", tuple(ends)).has_reached(cursor):
        raise CursorExpired(_OTHER_HISTORY)
    return cursor


def _name(wanted: Wanted, marks: list[str]) -> str:
    """A cursor is named for the history before it, so it holds wherever that history does."""
    return digest([wanted.subject, sorted({*wanted.teams}), marks])[:12]


class _Refold:
    def __init__(
        self,
        db: sqlite3.Connection,
        backend: DirectBackend,
        snapshot: Path | None,
        partition: int,
        partitions: int,
        lines: Lines,
    ) -> None:
        self._stored = ScratchPartition(db, earliest_pieces(backend, snapshot, partition))
        self.fold = self._stored.load(partition, partitions)
        self._backend, self._lines, self._offset = backend, lines, self._stored.offset
        lines.begin(self.fold)

    def up_to(self, end: int | None, *, is_new: bool) -> str:
        """Fold the records before `end`, and return a mark of all the events so far."""
        fold, header = self.fold, self.fold.header
        end = self._offset if end is None else end
        if end < self._offset:
            raise CursorExpired(
                "the ledger begins after the cursor: what came between is only in the snapshot"
            )
        batches = self._backend.ledger(header.partition, self._offset, end)
        for record in chain.from_iterable(batches):
            accepted, refused = fold.not_yet_passed(record), []
            if rejected := fold.apply([record]).rejected:
                places = {(each.position.offset, each.position.index) for each in rejected}
                refused = [entry for entry in accepted if entry[:2] in places]
                accepted = [entry for entry in accepted if entry[:2] not in places]
            self._lines.take(record, accepted, refused, is_new)
            if fold.weight > _HELD_WEIGHT:
                self._store(is_new)
        self._store(is_new)
        self._offset = end
        return digest([header.entries, header.latest, header.positions])

    def _store(self, is_new: bool) -> None:
        self._lines.before_storing(self._stored, is_new)
        self._stored.store(self.fold.take_changes())
