"""Sending files' batches to a live system, so that no resolution overtakes its claim."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from msgspec import Raw, json

from bluffwatch.schemas.events import Backfill, Claim, Event, Key, Observation, Resolution, topic_of
from bluffwatch.schemas.events.base import FromFile
from bluffwatch.schemas.limits import MAX_EVENT_BYTES
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.intake.decoding import BadEvent, decode_or_refuse
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.backend import Backend
from bluffwatch.workers.backend.policy_file import read_policy
from bluffwatch.workers.cli.sending import name_actor
from bluffwatch.workers.offline.file_run import RunSummary
from bluffwatch.workers.open import connect, is_kafka_only
from bluffwatch.workers.readers.base.batch import Batch, Place, RejectedLine, where

MAX_HELD = 200_000
_AT_ONCE = 4096
_FROM_FILE = FromFile()
# The topic in a rejection of one event inside a backfill part. Its offset is then its place there.
_INSIDE_A_PART = "backfill"


class _Outgoing(NamedTuple):
    event: Event
    signed: bytes | None
    batch: Batch
    place: Place


def policy_in_force(settings: Settings) -> Policy:
    """The deployment's, where it can be read. It says which evaluations in a trace count."""
    if not is_kafka_only(settings):
        with suppress(Failure), connect(settings) as backend, backend.fleet() as fleet:
            return fleet.policy().policy
    return read_policy(Path(settings.policy)) if settings.policy else Policy()


def marked(batch: Batch) -> Batch:
    """Have the live system remember these events for good, so that the file counts once."""
    for index, event in enumerate(batch.events):
        if type(event) in (Claim, Resolution, Observation) and index not in batch.signed:
            event.from_file = event.from_file or _FROM_FILE
    return batch


def attributed(settings: Settings, batch: Batch) -> Batch:
    """Whoever publishes a control event acts. In a history, it was somebody else."""
    for event in batch.events:
        name_actor(settings, event)
    return batch


def publish_live(backend: Backend, batches: Iterable[Batch], tally: RunSummary) -> None:
    """Each send is acknowledged before the next.

    A table's resolutions follow their batch's claims. Other resolutions may stand far ahead of
    their claims, which would then look like hindsight, so they are held to the end. A control
    event, such as a pardon, acts on all before it, so everything held goes first.
    """
    ready: list[_Outgoing] = []
    following: list[_Outgoing] = []
    held: list[_Outgoing] = []
    control: list[_Outgoing] = []

    def send(*queues: list[_Outgoing]) -> None:
        for queue in queues:
            # A claim's own hindsight must arrive before its question's outcome can score it.
            queue.sort(key=lambda each: not (each.event.from_file or _FROM_FILE).hindsight)
            for start in range(0, len(queue), _AT_ONCE):
                _send(backend, queue[start : start + _AT_ONCE], tally)
            queue.clear()

    for batch in batches:
        resolutions = following if batch.from_table else held
        for index, event in enumerate(batch.events):
            outgoing = _Outgoing(event, batch.signed.get(index), batch, batch.places[index])
            if topic_of(event) == "control":
                send(ready, held)
                control.append(outgoing)
                continue
            if control:
                send(control)
            (resolutions if type(event) is Resolution else ready).append(outgoing)
        send(control, ready, following)
        if len(held) >= MAX_HELD:
            send(held)
    send(held)


def _send(backend: Backend, events: list[_Outgoing], tally: RunSummary) -> None:
    rejected = backend.send([(each.event, each.signed) for each in events])
    tally.accepted += len(events) - sum(each.position.topic != _INSIDE_A_PART for each in rejected)
    for rejection in rejected:
        _, _, batch, place = events[rejection.position.index]
        tally.reject(batch.refused(place, rejection))


def publish_history(backend: Backend, batches: Iterable[Batch], tally: RunSummary) -> None:
    for part in backfill_parts(batches, tally):
        rejected = backend.send([(part.event, None)])
        for rejection in rejected:
            if rejection.position.topic != _INSIDE_A_PART:
                # The rest would be a history with a hole in it.
                start = where(part.origins[0][0].file, part.origins[0][1])
                raise Failure(f"the backfill was refused from {start} on: {rejection.message}")
            batch, place = part.origins[rejection.position.offset]
            tally.reject(batch.refused(place, rejection))
        tally.accepted += len(part.origins) - len(rejected)


# What is left for the events, beside a part's own members and the `actor` that a server adds.
_ROOM = MAX_EVENT_BYTES - 2048
_encode = json.Encoder().encode


class Part(NamedTuple):
    """`origins` has the batch and the place of each event in the part."""

    event: Backfill
    origins: list[tuple[Batch, Place]]


def backfill_parts(batches: Iterable[Batch], tally: RunSummary) -> Iterator[Part]:
    """Nothing at all if there are no events. An event that fits no part goes to the tally."""
    backfill_id = uuid4().hex
    part, size, at = Part(Backfill(backfill_id=backfill_id, events=[]), []), 0, None
    for batch in batches:
        for index, event in enumerate(batch.events):
            data = batch.signed.get(index) or _encode(event)
            may_nest = event.signature is not None or type(event) is Key
            if len(data) >= _ROOM or (may_nest and _nests_too_deeply(data)):
                message = "the event is too large, or nests too deeply, to go inside a backfill"
                tally.reject(RejectedLine(batch.file, batch.places[index], "too_large", message))
                continue
            if size + len(data) >= _ROOM:
                yield part
                part, size = Part(Backfill(backfill_id=backfill_id, events=[], at=at), []), 0
            part.event.events.append(Raw(data))
            part.origins.append((batch, batch.places[index]))
            size += len(data) + 1
            at = event.at or at
    if part.origins:
        part.event.last = True
        yield part


def _nests_too_deeply(data: bytes) -> bool:
    alone = _encode(Backfill(backfill_id="-", events=[Raw(data)]))
    return isinstance(decode_or_refuse(alone), BadEvent)
