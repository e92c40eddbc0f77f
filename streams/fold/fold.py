"""The fold: one ledger partition's entries in, state and outputs out.

It has no clock, randomness or I/O, and its result does not depend on where batches are cut or when
it is stored and loaded again. So the same ledger always gives the same bytes.
"""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from msgspec import json

from bluffwatch.schemas.events import (
    Claim,
    Event,
    Spans,
)
from bluffwatch.schemas.outputs import Position, Rejection
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams.base.cells import Cells, Source
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import LedgerError, Refusal
from bluffwatch.streams.base.steps import run_through
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.fold.assessment import assess as assess_claim
from bluffwatch.streams.fold.dispatch import note_domain, take_broadcast, take_event, take_ticks
from bluffwatch.streams.fold.header import EPOCH, STATE_FORMAT, Header, decode_header
from bluffwatch.streams.fold.on_claim import take_claim
from bluffwatch.streams.fold.on_resolution import resolve_claim, ruling_of
from bluffwatch.streams.fold.on_spans import SpanDesk, is_vouched
from bluffwatch.streams.fold.partition.look_ahead import look_ahead
from bluffwatch.streams.fold.partition.migration import migrate
from bluffwatch.streams.fold.partition.roster import Roster
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.intake.keys import speaker_of
from bluffwatch.streams.intake.ledger import Entry, LedgerRecord
from bluffwatch.streams.intake.rejections import rejection


@dataclass(slots=True)
class Outputs:
    """Assessments and verdicts are (peer id, sealed JSON)."""

    assessments: list[tuple[str, bytes]] = field(default_factory=list)
    verdicts: list[tuple[str, bytes]] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    # Events that were derived from spans: a ledger partition, and a packed record to append to it.
    derived: list[tuple[int, bytes]] = field(default_factory=list)

    def extend(self, later: "Outputs") -> None:
        self.assessments += later.assessments
        self.verdicts += later.verdicts
        self.rejected += later.rejected
        self.derived += later.derived


@dataclass(frozen=True, slots=True)
class Changes:
    """What to store, all or nothing. A peer or a cell that is None is deleted."""

    header: bytes
    peers: dict[str, bytes | None]
    cells: dict[str, bytes | None]


_NOTHING = Source()
# A peer, with its listing, takes about as much memory as this many cells.
_CELLS_PER_PEER = 40
_ENTRIES_AT_ONCE = 2500
_CELLS_IN_A_STEP = 200


def _source_of(record: LedgerRecord) -> str:
    return f"{record.topic}/{record.partition}/{record.topic_id}"


class Fold:
    """After any exception its state is unusable: load it again from what was stored."""

    def __init__(
        self,
        partition: int,
        partitions: int,
        header: bytes | None = None,
        source: Source = _NOTHING,
        *,
        assess: bool = True,
    ) -> None:
        """Without `assess` it writes no assessments, which changes no state and saves time."""
        self.header = (
            Header(format=STATE_FORMAT, epoch=EPOCH, partition=partition, partitions=partitions)
            if header is None
            else decode_header(header)
        )
        self._check_partitions(partitions)
        self.assess = assess
        self.cells = Cells(source.cells, source.scan)
        self._ctx = Context(
            policy=self.policy, policy_version=policy_version(self.policy), cells=self.cells
        )
        self.roster = Roster(self.header, source, self._ctx)
        self._ctx.draw_key = self.header.draw_key
        self._spans = SpanDesk(self.header, self.header.traces, self._ctx)
        self._outputs = Outputs()

    @property
    def policy(self) -> Policy:
        return self.header.policy

    @property
    def peers(self) -> dict[str, Peer]:
        """The peers that are in memory."""
        return {name: peer for name, peer in self.roster.loaded.items() if not peer.forgotten}

    @property
    def next_tick(self) -> int:
        """The time from which a tick would find work to do."""
        if self.header.sweeps or self.header.erasing:
            return BEFORE_ALL
        return min(self.roster.next_timer(), self.header.traces.due(self.policy))

    @property
    def has_work(self) -> bool:
        """Whether a tick would find work to do even if it did not move the clock."""
        return self.next_tick <= self.header.clock

    @property
    def grace_pending(self) -> bool:
        """Whether a verdict may only be waiting for the next few ticks."""
        self.roster.relist()
        return "grace" in self.header.counts or self._awaits_tick

    @property
    def _awaits_tick(self) -> bool:
        header = self.header
        if header.traces.in_grace(self.policy, header.clock):
            return True
        return self.next_tick <= max(header.latest, header.clock)

    @property
    def weight(self) -> int:
        """The memory that `take_changes` would free, counted in cells."""
        return len(self.cells.loaded) + _CELLS_PER_PEER * self.roster.surplus

    def assessment_of(self, claim: Claim) -> bytes:
        """What a new claim would get now. Nothing is recorded, and no peer is kept for it."""
        peer = self.roster.loaded.get(claim.peer_id)
        if peer is None and (packed := self.roster.packed([claim.peer_id])[0]):
            peer = decode_peer(packed)
        if peer is None or peer.forgotten:
            peer = Peer(claim.peer_id)
        self._ctx.policy = self.policy.for_peer(claim.peer_id)
        return assess_claim(peer, self._ctx, claim)

    def migrate(self, peer_ids: Iterable[str]) -> Iterator[None]:
        """Run this before all else if the header `needs_migration`, with every stored peer's id.

        The changes may be taken at any yield, and a new fold goes on from there.
        """
        return migrate(self.roster, peer_ids)

    def apply(self, records: Sequence[LedgerRecord]) -> Outputs:
        """Fold records in ledger order. Entries that were folded before are dropped."""
        outputs = self._outputs = Outputs()
        self.roster.verdicts = outputs.verdicts
        assert not self.header.needs_migration
        for group in _in_groups(records):
            claim_keys = look_ahead(group, self.roster)
            for record, keys in zip(group, claim_keys, strict=True):
                self._take_record(record, keys)
            # A claim is seldom needed again soon, and is cheapest to pack while the CPU has it.
            self.cells.pack(chain.from_iterable(claim_keys))
            self.roster.pack_surplus()
        outputs.derived, refused = self._spans.flush()
        outputs.rejected += refused
        return outputs

    def _take_record(self, record: LedgerRecord, keys: list[str]) -> None:
        self._check_partitions(record.partitions)
        if record.backfill_id in self.header.backfills:
            heard = max(record.appended, self.header.backfills[record.backfill_id])
            self.header.backfills[record.backfill_id] = heard
        if entries := self.not_yet_passed(record):
            self._note_progress(record, entries)
            self._take_entries(record, entries, keys[-len(entries) :])
        if record.ticks:
            self.roster.pack_surplus()
            take_ticks(self.roster, record)
            self._spans.advance()

    def take_changes(self) -> Changes:
        """All that has changed since the last call. Store it before the next `apply`."""
        changes = run_through(self.taking_changes())
        self.roster.mark_stored()
        return changes

    def packing_cells(self) -> Generator[None, None, None]:
        """Shorten the first step of `taking_changes`. The fold may go on between these steps."""
        keys = list(self.cells.changed)
        for start in range(0, len(keys), _CELLS_IN_A_STEP):
            self.cells.pack(keys[start : start + _CELLS_IN_A_STEP])
            yield

    def taking_changes(self) -> Generator[None, None, Changes]:
        """The changes as of its first step, in short steps.

        The fold may go on between the steps, and while the changes are stored. Call the roster's
        `mark_stored` after that.
        """
        awaits_tick, cut = self._awaits_tick, self.roster.cut()
        yield from self.roster.pack_cut()
        header, self.header.grace_pending = cut.header(awaits_tick)
        return Changes(header, cut.peers, cut.cells)

    def not_yet_passed(self, record: LedgerRecord) -> list[Entry]:
        """The record's entries that `apply` would not drop as delivered before."""
        entries = record.entries
        passed = self.header.positions.get(_source_of(record))
        if passed is None or not entries or entries[0][:2] > passed:
            return entries
        return [entry for entry in entries if entry[:2] > passed]

    def _check_partitions(self, partitions: int) -> None:
        if partitions != self.header.partitions:
            raise LedgerError(
                f"the ledger's partition count changed between {self.header.partitions} and "
                f"{partitions}, which splits peers' records: backfill an export to a new prefix"
            )

    def _note_progress(self, record: LedgerRecord, entries: list[Entry]) -> None:
        header = self.header
        header.positions[_source_of(record)] = entries[-1][:2]
        header.entries += len(entries)
        if record.backfill_id:
            header.backfills.setdefault(record.backfill_id, record.appended)
        elif record.backfill_id is None:
            header.latest = max(header.latest, entries[-1][2])

    def _take_entries(self, record: LedgerRecord, entries: list[Entry], keys: list[str]) -> None:
        """Does what `_take_entry` does, with a fast path for a known peer's claims and outcomes."""
        ctx, header, roster = self._ctx, self.header, self.roster
        peers, keyrings, key_count = roster.loaded, roster.keyrings, header.keys
        changed, assessments, assess = roster.changed, self._outputs.assessments, self.assess
        history, clock = record.backfill_id, self.header.clock
        appended = roster.appended(history)
        event: Any
        for entry, key in zip(entries, keys, strict=True):
            _, _, time, event = entry
            if history is not None:
                clock = time
            peer = peers.get(event.peer_id) if key else None
            try:
                if (
                    peer is None
                    or peer.due <= clock
                    or peer.backfill_id != history
                    or peer.swept != header.swept
                    or peer.forgotten
                    or event.from_file is not None
                    or (key_count.subjects and keyrings.get(speaker_of(event)))
                ):
                    self._take_entry(event, time, record)
                    continue
                ctx.peer_id = peer_id = peer.peer_id
                changed[peer_id] = peer
                if ctx.policy.teams:
                    ctx.policy = ctx.policy.for_peer(peer_id)
                if history is None:
                    peer.live = time
                else:
                    peer.played = time
                if clock > peer.clock:
                    peer.clock = clock
                ctx.time, ctx.clock, ctx.appended = time, peer.clock, appended
                if type(event) is not Claim:
                    resolve_claim(peer, ctx, event.claim_id, key, ruling_of(event, time))
                else:
                    if assessment := take_claim(peer, ctx, event, key, assess):
                        assessments.append((peer_id, assessment))
                    if event.domain is not None and event.domain not in peer.domains:
                        note_domain(peer, event.domain, ctx.policy)
                if ctx.dirty:
                    roster.leave(peer)
            except Refusal as refusal:
                self._reject(refusal, record, entry)

    def _take_entry(self, event: Event, time: int, record: LedgerRecord) -> None:
        roster, backfill_id = self.roster, record.backfill_id
        if type(event) is Spans:
            if backfill_id is None:
                self._spans.take(event, time)
            return
        peer_id: str | None = getattr(event, "peer_id", None)
        if peer_id is None:
            take_broadcast(roster, event, time, backfill_id)
            return
        peer = roster.get(peer_id) or roster.newcomer(peer_id)
        roster.enter_for_entry(peer, time, backfill_id)
        try:
            assessment = take_event(roster, peer, event, self.assess, is_vouched(record))
        finally:
            if self._ctx.dirty:
                roster.leave(peer)
        if assessment is not None:
            self._outputs.assessments.append((peer_id, assessment))

    def _reject(self, refusal: Refusal, record: LedgerRecord, entry: Entry) -> None:
        offset, index, time, event = entry
        # Every partition refuses a broadcast alike, so only partition 0 reports it.
        if self.header.partition and getattr(event, "peer_id", None) is None:
            return
        position = Position(record.topic, record.partition, offset, index)
        time = record.appended if record.backfill_id else time
        self._outputs.rejected.append(rejection(refusal, position, time, json.encode(event), event))


def _in_groups(records: Sequence[LedgerRecord]) -> Iterator[Sequence[LedgerRecord]]:
    """Runs of records that are short enough for all their peers to be in memory at once."""
    start = entries = 0
    for end, record in enumerate(records, 1):
        entries += len(record.entries)
        if entries >= _ENTRIES_AT_ONCE or end == len(records):
            yield records[start:end]
            start, entries = end, 0
