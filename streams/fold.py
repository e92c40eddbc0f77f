"""The fold: one ledger partition's entries in, state and outputs out.

It has no clock, randomness or I/O, and its result does not depend on where batches are cut or when
it is stored and loaded again. So the same ledger always gives the same bytes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

from msgspec import json, msgpack

from bluffwatch.schemas.events import (
    Backfill,
    Event,
    Key,
    NewVersion,
    Pardon,
    PolicyChange,
    Resolution,
    Retire,
)
from bluffwatch.schemas.outputs import Position, Rejection
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams import capability, keys, life, resolutions, timers
from bluffwatch.streams.cells import Cells, CellSource, no_cells
from bluffwatch.streams.context import CAPABILITIES, EVERYTHING, TIMERS, Context
from bluffwatch.streams.errors import LedgerError, Refusal
from bluffwatch.streams.header import EPOCH, STATE_FORMAT, Header, decode_header
from bluffwatch.streams.ledger import Entry, LedgerRecord
from bluffwatch.streams.peer import Peer, decode_peer, encode_peer
from bluffwatch.streams.peer_events import cells_needed, take_event
from bluffwatch.streams.rejections import rejection
from bluffwatch.streams.roster import Roster
from bluffwatch.streams.times import BEFORE_ALL, after

# A backfill whose publisher has gone quiet for this long is ended, so its peers are heard again.
BACKFILL_SILENCE_SECONDS = 600
CONTROL_IDS_KEPT = 1000


@dataclass(slots=True)
class Outputs:
    """Assessments and verdicts are (peer id, sealed JSON)."""

    assessments: list[tuple[str, bytes]] = field(default_factory=list)
    verdicts: list[tuple[str, bytes]] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Changes:
    """What to store, all or nothing. A cell that is None is deleted."""

    header: bytes
    peers: dict[str, bytes]
    cells: dict[str, bytes | None]


def grace_pending(header: bytes) -> bool:
    """Whether a stored partition has a verdict that may only be waiting for the next few ticks."""
    return decode_header(header).grace_pending


def _source_of(record: LedgerRecord) -> str:
    return f"{record.topic}/{record.partition}/{record.topic_id}"


class Fold:
    """After any exception its state is unusable: load it again from what was stored."""

    def __init__(
        self,
        partition: int,
        partitions: int,
        header: bytes | None = None,
        peers: Mapping[str, bytes] = MappingProxyType({}),
        source: CellSource = no_cells,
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
        self.cells = Cells(source)
        self._ctx = Context(cells=self.cells)
        self._use_policy(self.header.policy)
        self._roster = Roster(map(decode_peer, peers.values()), self._ctx, self.header.backfills)
        self.peers = self._roster.peers
        self._outputs = Outputs()

    @property
    def policy(self) -> Policy:
        return self.header.policy

    def apply(self, records: Sequence[LedgerRecord]) -> Outputs:
        """Fold records in ledger order. Entries that have been passed are dropped."""
        self._prefetch(records)
        outputs = self._outputs = Outputs()
        self._roster.verdicts = outputs.verdicts
        for record in records:
            self._check_partitions(record.partitions)
            if record.entries:
                self._take_entries(record)
            if record.ticks:
                self._take_ticks(record)
        return outputs

    def take_changes(self) -> Changes:
        """All that has changed since the last call. Store it before the next `apply`."""
        header, roster = self.header, self._roster
        header.grace_pending = bool(roster.in_grace) or roster.next_timer() <= header.latest
        peers = {peer_id: encode_peer(peer) for peer_id, peer in roster.changed.items()}
        roster.changed.clear()
        return Changes(msgpack.encode(header), peers, self.cells.take_changes())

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

    def _prefetch(self, records: Sequence[LedgerRecord]) -> None:
        wanted: list[str] = []
        for record in records:
            for entry in record.entries:
                cells_needed(entry[3], wanted)
        self.cells.prefetch(wanted)

    def _take_entries(self, record: LedgerRecord) -> None:
        header = self.header
        entries = self.not_yet_passed(record)
        if entries:
            header.positions[_source_of(record)] = entries[-1][:2]
        header.entries += len(entries)
        if entries and record.backfill_id:
            header.backfills[record.backfill_id] = record.appended
        elif entries and record.backfill_id is None:
            header.latest = max(header.latest, entries[-1][2])
        for entry in entries:
            peer_id = getattr(entry[3], "peer_id", None)
            try:
                if peer_id is None:
                    self._take_broadcast(record, entry[3], entry[2])
                else:
                    self._take_peer_event(record, peer_id, entry[3], entry[2])
            except Refusal as refusal:
                # Every partition refuses a broadcast alike, and one of them says so.
                if peer_id is not None or header.partition == 0:
                    self._reject(refusal, record, entry)

    def _take_peer_event(self, record: LedgerRecord, peer_id: str, event: Event, time: int) -> None:
        peer = self.peers.get(peer_id)
        is_new = peer is None
        if peer is None:
            peer = self._new_peer(peer_id, event)
        self._enter(peer, record, time)
        try:
            assessment = take_event(peer, self._ctx, event, self.header.keyrings, self.assess)
        except Refusal:
            if is_new:
                self._roster.changed.pop(peer_id)
            raise
        self.peers[peer_id] = peer
        if assessment is not None:
            self._outputs.assessments.append((peer_id, assessment))
        if self._ctx.stirred:
            self._roster.leave(peer)

    def _new_peer(self, peer_id: str, event: Event) -> Peer:
        if isinstance(event, NewVersion | Pardon | Retire):
            raise Refusal("unknown_peer", f"no peer {peer_id!r} is known")
        if len(self.peers) >= self.policy.max_peers:
            raise Refusal("limit", f"the partition has {len(self.peers)} peers (max_peers)")
        return Peer(peer_id)

    def _enter(self, peer: Peer, record: LedgerRecord, time: int) -> None:
        if record.backfill_id is not None:
            if peer.backfill_id != record.backfill_id:
                peer.backfill_id = record.backfill_id
                self._roster.in_grace.discard(peer.peer_id)
            self._roster.enter(peer, time, time)
        else:
            peer.live = time
            self._roster.enter(peer, time, self._clock_for(peer))

    def _clock_for(self, peer: Peer) -> int:
        return self.header.clock if peer.backfill_id is None else peer.clock

    def _take_broadcast(self, record: LedgerRecord, event: Event, time: int) -> None:
        header = self.header
        event_id = getattr(event, "event_id", None)
        if event_id is not None and event_id in header.control_ids:
            return
        is_history = record.backfill_id is not None
        if isinstance(event, Resolution):
            self._resolve_for_fleet(record, event, time)
        elif isinstance(event, PolicyChange):
            self._change_policy(event, time, is_history)
        elif isinstance(event, Key):
            self._register_key(event, time, is_history)
        elif isinstance(event, Backfill) and record.backfill_id is not None:
            self._end_backfill(record.backfill_id, time)
        if event_id is not None:
            header.control_ids.append(event_id)
            del header.control_ids[:-CONTROL_IDS_KEPT]

    def _resolve_for_fleet(self, record: LedgerRecord, event: Resolution, time: int) -> None:
        assert event.question_id is not None
        header = self.header
        keys.authenticate(header.keyrings, event, time)
        ctx = self._partition_context(time)
        ctx.appended = None if record.backfill_id is None else record.appended
        ruling = resolutions.ruling_of(event, time)
        touched = resolutions.resolve_for_fleet(
            header.fleet_rulings, ctx, event.question_id, ruling
        )
        resolutions.prefetch_claims(ctx, event.question_id)
        for peer_id in touched:
            peer = self.peers[peer_id]
            self._enter(peer, record, time)
            resolutions.rule_on_share(peer, ctx, event.question_id, ruling)
            self._roster.leave(peer)

    def _register_key(self, event: Key, time: int, is_history: bool) -> None:
        keyrings = self.header.keyrings
        keys.register(keyrings, event, time, is_history)
        peer = self.peers.get(event.subject_id)
        if peer is not None and event.use == "card":
            self._roster.enter(peer, time, peer.clock)
            capability.recheck_card(peer.capabilities, self._ctx, keyrings[peer.peer_id].cards)
            self._ctx.stirred |= CAPABILITIES | TIMERS
            self._roster.leave(peer)

    def _partition_context(self, time: int) -> Context:
        ctx = self._ctx
        ctx.peer_id, ctx.time, ctx.clock = "", time, self.header.clock
        return ctx

    def _change_policy(self, event: PolicyChange, time: int, is_history: bool) -> None:
        header, old = self.header, self.policy
        set_at = header.policy_time
        if set_at is not None and (event.initial or (is_history and time < set_at)):
            return
        header.policy_time = time
        if event.policy == old:
            return
        self._use_policy(event.policy)
        for peer in self._in_order():
            self._roster.enter(peer, time, peer.clock)
            life.change_policy(peer, self._ctx, old)
            self._roster.leave(peer)
        self._roster.advance(header.clock)

    def _use_policy(self, policy: Policy) -> None:
        self.header.policy = self._ctx.policy = policy
        self._ctx.policy_version = policy_version(policy)

    def _end_backfill(self, backfill_id: str, time: int) -> None:
        for peer in self._in_order():
            if peer.backfill_id == backfill_id:
                self._roster.enter(peer, max(time, peer.clock), time)
                timers.end_history(peer, self._ctx)
                peer.backfill_id = None
                self._ctx.stirred |= EVERYTHING
                self._roster.leave(peer)
        self.header.backfills.pop(backfill_id, None)

    def _in_order(self) -> Iterator[Peer]:
        # Peers are loaded in the store's order, which must not show in the outputs.
        return (self.peers[peer_id] for peer_id in sorted(self.peers))

    def _take_ticks(self, record: LedgerRecord) -> None:
        header = self.header
        for tick in record.ticks:
            source = f"{tick.topic}/{tick.partition}"
            header.watermarks[source] = max(tick.time, header.watermarks.get(source, BEFORE_ALL))
        if len(header.watermarks) < record.inputs:
            return
        header.clock = max(header.clock, min(header.watermarks.values()))
        for backfill_id, heard in list(header.backfills.items()):
            if after(heard, BACKFILL_SILENCE_SECONDS) <= header.clock:
                self._end_backfill(backfill_id, BEFORE_ALL)
        self._roster.advance(header.clock)
        if header.fleet_rulings.due(self.policy.settled_seconds) <= header.clock:
            ctx = self._partition_context(header.clock)
            resolutions.forget_fleet_rulings(header.fleet_rulings, ctx)

    def _reject(self, refusal: Refusal, record: LedgerRecord, entry: Entry) -> None:
        offset, index, time, event = entry
        position = Position(record.topic, record.partition, offset, index)
        time = record.appended if record.backfill_id else time
        self._outputs.rejected.append(rejection(refusal, position, time, json.encode(event), event))
