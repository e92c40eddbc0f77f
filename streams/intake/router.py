"""Intake: validate each input record and route its events to ledger partitions. It has no state."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec import json, structs

from bluffwatch.schemas.events import (
    Backfill,
    Claim,
    ControlEvent,
    Event,
    InputTopic,
    Observation,
    PeerControlEvent,
    PolicyChange,
    Resolution,
    Spans,
    topic_of,
    topic_of_type,
    type_of,
)
from bluffwatch.schemas.limits import MAX_LEDGER_RECORD_BYTES
from bluffwatch.schemas.outputs import Position, Rejection
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.times import UNDATED, to_millis
from bluffwatch.streams.intake.decoding import (
    BadEvent,
    decode_event,
    decode_events,
    decode_or_refuse,
)
from bluffwatch.streams.intake.ledger import (
    LEDGER_FORMAT,
    Entry,
    LedgerRecord,
    Tick,
    encode_record,
    partition_of,
)
from bluffwatch.streams.intake.rejections import rejection, without_statements

# Offset, append time, and value.
InputRecord = tuple[int, int, bytes | None]

# `route_events` keeps records small, as a server's `assess` may wait while one is folded.
_EVENTS_PER_RECORD = 500
MAX_REJECTIONS_PER_RECORD = 1000
_OPENING_BRACE = ord("{")
# Nearly every record is one of these, alone and on its own topic, and takes a shorter path.
_USUAL_TYPES: dict[str, tuple[type, ...]] = {
    topic_of_type(kind): (kind,) for kind in (Claim, Resolution, Observation)
}


@dataclass(slots=True)
class Routed:
    """Packed ledger records by partition, to be appended in this order."""

    ledger: dict[int, list[bytes]] = field(default_factory=dict)
    rejected: list[Rejection] = field(default_factory=list)
    accepted: int = 0


@dataclass(slots=True)
class Intake:
    partitions: int
    # The runtime sets this from the stored policy. A policy on its way there turns it off.
    keep_statements: bool = True

    def route(
        self, topic: InputTopic, partition: int, records: Iterable[InputRecord], topic_id: str = ""
    ) -> Routed:
        """Route records of one input partition, given in offset order. Bad input never raises."""
        source = LedgerRecord(
            format=LEDGER_FORMAT,
            partitions=self.partitions,
            topic=topic,
            partition=partition,
            topic_id=topic_id,
        )
        batch = _Batch(source, self.keep_statements)
        batch.take(records)
        self.keep_statements = batch.keep_statements
        return batch.routed

    def route_events(self, source: str, events: Sequence[tuple[int, int, Event]]) -> Routed:
        """Route (offset, time, event) in their order, from a source that mixes every topic.

        The caller has decoded each event, and answers for its sender's right to send it.
        """
        record = LedgerRecord(format=LEDGER_FORMAT, partitions=self.partitions, topic=source)
        batch = _Batch(record, self.keep_statements)
        for start in range(0, len(events), _EVENTS_PER_RECORD):
            batch.take_decoded(events[start : start + _EVENTS_PER_RECORD])
        self.keep_statements = batch.keep_statements
        return batch.routed


def tick_record(ticks: Sequence[Tick], inputs: int, partitions: int) -> bytes:
    """The record, for every ledger partition, that says how far some inputs have been read."""
    return encode_record(
        LedgerRecord(format=LEDGER_FORMAT, partitions=partitions, ticks=list(ticks), inputs=inputs)
    )


class _Batch:
    def __init__(self, source: LedgerRecord, keep_statements: bool) -> None:
        self.source = source
        self.keep_statements = keep_statements
        self.routed = Routed()
        self.pending: defaultdict[int, list[Entry]] = defaultdict(list)
        self._rejections: Counter[int] = Counter()

    def take(self, records: Iterable[InputRecord]) -> None:
        usual = _USUAL_TYPES.get(self.source.topic, ()) if self.keep_statements else ()
        pending, partitions = self.pending, self.source.partitions
        event: Any
        accepted = 0
        for offset, time, value in records:
            if not value or value[0] != _OPENING_BRACE:
                self._take_events(decode_events(value or b""), offset, time)
                continue
            try:
                event = decode_event(value)
            except Refusal as refusal:
                self._reject(refusal, offset, 0, time, value)
                continue
            if type(event) in usual and event.peer_id is not None:
                pending[partition_of(event.peer_id, partitions)].append((offset, 0, time, event))
                accepted += 1
            else:
                self._take_events([event], offset, time)
        self.routed.accepted += accepted
        self._flush(self.source)

    def take_decoded(self, events: Iterable[tuple[int, int, Event]]) -> None:
        for offset, time, event in events:
            if type(event) is Backfill:
                self._take_backfill(event, offset, time)
            else:
                self._add((offset, 0, time, event))
        self._flush(self.source)

    def _take_events(self, events: Sequence[Event | BadEvent], offset: int, time: int) -> None:
        for index, event in enumerate(events):
            if isinstance(event, BadEvent):
                self._reject(event.refusal, offset, index, time, event.payload)
            elif topic_of(event) != self.source.topic:
                message = f"a `{type_of(event)}` event belongs on the {topic_of(event)} topic"
                self._refuse(Refusal("wrong_topic", message), (offset, index, time, event))
            elif type(event) is not Backfill:
                self._add((offset, index, time, event))
            elif len(events) == 1:
                self._take_backfill(event, offset, time)
            else:
                refusal = Refusal("invalid", "a `backfill` event must be alone in its record")
                self._refuse(refusal, (offset, index, time, event))

    def _take_backfill(self, part: Backfill, offset: int, appended: int) -> None:
        self._flush(self.source)
        time = UNDATED if part.at is None else to_millis(part.at)
        for index, raw in enumerate(part.events):
            event = decode_or_refuse(bytes(raw))
            if isinstance(event, BadEvent):
                self._reject(event.refusal, offset, index, appended, event.payload)
            elif isinstance(event, Backfill | Spans):
                refusal = Refusal("invalid", f"a backfill cannot hold a `{type_of(event)}` event")
                self._refuse(refusal, (offset, index, appended, event))
            else:
                if part.actor is not None and isinstance(event, ControlEvent | PeerControlEvent):
                    event.actor, event.signature = part.actor, None
                time = time if event.at is None else to_millis(event.at)
                # History cannot move a clock into the future.
                self._add((offset, index, min(time, appended), event))
        if part.last:
            end = Backfill(backfill_id=part.backfill_id, last=True)
            self._add((offset, len(part.events), min(time, appended), end))
            self.routed.accepted -= 1
        # Every partition gets a record for each part, or it would end the backfill as abandoned.
        for partition in range(self.source.partitions):
            self.pending.setdefault(partition, [])
        self._flush(structs.replace(self.source, backfill_id=part.backfill_id, appended=appended))

    def _add(self, entry: Entry) -> None:
        event = entry[3]
        if not self.keep_statements and type(event) is Claim:
            event.statement = None
        elif type(event) is PolicyChange and not (event.policy.store_statements or event.initial):
            self.keep_statements = False
        self.routed.accepted += 1
        key = event.trace_id if type(event) is Spans else getattr(event, "peer_id", None)
        if key is not None:
            self.pending[partition_of(key, self.source.partitions)].append(entry)
        else:
            for partition in range(self.source.partitions):
                self.pending[partition].append(entry)

    def _refuse(self, refusal: Refusal, entry: Entry) -> None:
        offset, index, time, event = entry
        self._reject(refusal, offset, index, time, json.encode(event), event)

    def _reject(
        self,
        refusal: Refusal,
        offset: int,
        index: int,
        time: int,
        payload: bytes,
        event: Event | None = None,
    ) -> None:
        count = self._rejections[offset] = self._rejections[offset] + 1
        if count > MAX_REJECTIONS_PER_RECORD:
            return
        if count == MAX_REJECTIONS_PER_RECORD:
            more = "later rejections of this record are not reported"
            refusal = Refusal(refusal.cause, f"{refusal.message}; {more}")
        if not self.keep_statements:
            payload = without_statements(payload)
        position = Position(self.source.topic, self.source.partition, offset, index)
        self.routed.rejected.append(rejection(refusal, position, time, payload, event))

    def _flush(self, source: LedgerRecord) -> None:
        for partition, entries in self.pending.items():
            self.routed.ledger.setdefault(partition, []).extend(_pack(source, entries))
        self.pending.clear()


def _pack(source: LedgerRecord, entries: list[Entry]) -> Iterator[bytes]:
    packed = encode_record(structs.replace(source, entries=entries))
    if len(packed) <= MAX_LEDGER_RECORD_BYTES or len(entries) == 1:
        yield packed
        return
    pieces = len(packed) // MAX_LEDGER_RECORD_BYTES + 1
    size = -(-len(entries) // pieces)
    for start in range(0, len(entries), size):
        yield from _pack(source, entries[start : start + size])
