"""One request's events, sorted into those that go on to the log and those that do not."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct, json, structs

from bluffwatch.schemas.events import Event, Observation, Resolution
from bluffwatch.schemas.http import IN_BACKFILL, IN_BODY, EventsReceipt
from bluffwatch.schemas.outputs import Position, Rejection
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.intake import cloudevents
from bluffwatch.streams.intake.decoding import decode_event
from bluffwatch.streams.intake.rejections import rejection
from bluffwatch.workers.backend.roles import GUEST, Caller

# An event, and the bytes that it was read from where those must be kept, as when it is signed.
Outgoing = tuple[Event, bytes | None]


class Admitted(Struct, gc=False):
    """A valid event, its place in the body, and bytes that decode to it."""

    index: int
    event: Event
    data: bytes


@dataclass(slots=True)
class Submission:
    events: list[Admitted] = field(default_factory=list)
    refused: list[Rejection] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.events) + len(self.refused)

    def receipt(self, later: Sequence[Rejection], *, folded: bool) -> EventsReceipt:
        """A backfill's part is accepted even if some of the events inside it are not."""
        lost = sum(each.position.topic == IN_BODY for each in later)
        rejected = sorted(
            (*self.refused, *later), key=lambda each: (each.position.index, each.position.offset)
        )
        return EventsReceipt(accepted=len(self.events) - lost, rejected=rejected, folded=folded)


def screen(elements: Iterable[bytes], caller: Caller | None) -> Submission:
    """Apply intake's rules and the role of the caller, who is None inside this process."""
    submission = Submission()
    for index, data in enumerate(elements):
        event = None
        try:
            event = decode_event(data)
            if caller and caller.vouch_for(event):
                data = json.encode(event)
                event = decode_event(data)
            if caller is GUEST and isinstance(event, Resolution | Observation):
                data = _from_guest(event, data)
        except Refusal as refusal:
            now = time.time_ns() // 1_000_000
            position = Position(IN_BODY, 0, 0, index)
            refused = rejection(refusal, position, now, data, event)
            if caller:
                _attribute(refused, caller)
            submission.refused.append(refused)
        else:
            submission.events.append(Admitted(index, event, data))
    return submission


def _attribute(refused: Rejection, caller: Caller) -> None:
    """A team reads the rejections that name its peers, so another team's must name none."""
    if caller.role == "agent":
        refused.peer_id = refused.peer_id or caller.subject_id
    if not caller.reaches(refused.peer_id):
        refused.peer_id = refused.sender_id = None
    refused.sender_id = caller.subject_id or refused.sender_id


def _from_guest(event: Resolution | Observation, data: bytes) -> bytes:
    """Mark the event, and give its bytes. Of two members of one name, the last is read."""
    event.guest = True
    if event.signature is None:
        return json.encode(event)
    while envelope := cloudevents.unwrap(data):
        data = envelope.data
    return data.rstrip()[:-1] + b',"guest":true}'


def submission_of(events: Iterable[Outgoing]) -> Submission:
    """The operator's events, from inside this process."""
    return screen((data or json.encode(event) for event, data in events), None)


def in_body(rejected: Rejection, index: int, in_backfill: int | None = None) -> Rejection:
    """The rejection with its place in the request, rather than in the log."""
    if in_backfill is None:
        return structs.replace(rejected, position=Position(IN_BODY, 0, 0, index))
    return structs.replace(rejected, position=Position(IN_BACKFILL, 0, in_backfill, index))
