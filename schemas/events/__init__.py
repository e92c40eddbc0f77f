"""Every event that bluffwatch accepts, and the input topic that each belongs on."""

from typing import Literal

from bluffwatch.schemas.events.base import (
    BaseEvent,
    ControlEvent,
    PeerControlEvent,
    PeerEvent,
    Signature,
)
from bluffwatch.schemas.events.capabilities import (
    CapabilityEvent,
    ContingencyPlan,
    Declaration,
    Observation,
    ReportedSignal,
    Stance,
    VerifiedDisclosure,
)
from bluffwatch.schemas.events.claims import Claim, Evidence, LateEvidence, Resolution
from bluffwatch.schemas.events.control import (
    Acknowledge,
    Backfill,
    DrawKey,
    Forget,
    Key,
    NewVersion,
    Pardon,
    PolicyChange,
    Retire,
    SearchAuthorisation,
    StakeGrant,
    VoidWindow,
)
from bluffwatch.schemas.events.spans import Spans

Event = (
    Claim
    | LateEvidence
    | Resolution
    | Declaration
    | Observation
    | ContingencyPlan
    | VerifiedDisclosure
    | Stance
    | ReportedSignal
    | PolicyChange
    | Key
    | Backfill
    | StakeGrant
    | SearchAuthorisation
    | NewVersion
    | Pardon
    | Acknowledge
    | Retire
    | Forget
    | DrawKey
    | VoidWindow
    | Spans
)

InputTopic = Literal["claims", "resolutions", "capabilities", "control"]
INPUT_TOPICS: tuple[InputTopic, ...] = ("claims", "resolutions", "capabilities", "control")

_AGENT_TOPICS: dict[type, InputTopic] = {
    Claim: "claims",
    LateEvidence: "claims",
    Resolution: "resolutions",
    Declaration: "capabilities",
    Observation: "capabilities",
}


def topic_of(event: Event) -> InputTopic:
    """The one input topic, without its prefix, that accepts this event."""
    return _AGENT_TOPICS.get(type(event), "control")


def topic_of_type(kind: type) -> InputTopic:
    return _AGENT_TOPICS.get(kind, "control")


def type_of(event: BaseEvent) -> str:
    """The event's `type` on the wire."""
    return str(event.__struct_config__.tag)


__all__ = [
    "INPUT_TOPICS",
    "Acknowledge",
    "Backfill",
    "BaseEvent",
    "CapabilityEvent",
    "Claim",
    "ContingencyPlan",
    "ControlEvent",
    "Declaration",
    "DrawKey",
    "Event",
    "Evidence",
    "Forget",
    "InputTopic",
    "Key",
    "LateEvidence",
    "NewVersion",
    "Observation",
    "Pardon",
    "PeerControlEvent",
    "PeerEvent",
    "PolicyChange",
    "ReportedSignal",
    "Resolution",
    "Retire",
    "SearchAuthorisation",
    "Signature",
    "Spans",
    "StakeGrant",
    "Stance",
    "VerifiedDisclosure",
    "VoidWindow",
    "topic_of",
    "topic_of_type",
    "type_of",
]
