"""Stand-ins for what intake will offer."""

from collections.abc import Sequence
from itertools import groupby

from msgspec import json

from bluffwatch.schemas.events import Event, topic_of
from bluffwatch.schemas.outputs import Rejection
from bluffwatch.streams.decoding import BadEvent, decode_or_refuse
from bluffwatch.streams.intake import Intake, Routed
from bluffwatch.streams.keys import speaker_of


def sender_of(rejection: Rejection) -> str | None:
    event = decode_or_refuse(rejection.payload.encode())
    return None if isinstance(event, BadEvent) else speaker_of(event)


def route_events(intake: Intake, records: Sequence[tuple[int, int, Event]]) -> Routed:
    routed = Routed({0: []})
    for topic, run in groupby(records, lambda record: topic_of(record[2])):
        part = intake.route(topic, 0, [(o, t, json.encode(e)) for o, t, e in run])
        routed.ledger[0] += part.ledger.get(0, [])
        routed.rejected += part.rejected
        routed.accepted += part.accepted
    return routed
