"""What peers say that they can do, what they are seen to do, and the operator's part in both."""

from typing import Annotated, Literal

from msgspec import Meta

from bluffwatch.schemas.events.base import BaseEvent, PeerControlEvent, PeerEvent
from bluffwatch.schemas.fields import Id, Probability, StanceName, Text, Version
from bluffwatch.schemas.limits import MAX_EVENT_BYTES, MAX_LIST_LENGTH

Names = Annotated[list[Id], Meta(max_length=MAX_LIST_LENGTH)]


class Declaration(PeerEvent, tag="declaration", kw_only=True):
    """The capabilities that a peer says it has. Replaces its last declaration.

    With a `part`, such as one MCP server, it replaces that part alone, and a `partial` one only
    adds. `source` is `formal` (the default), `informal` or `inferred`; inferred tools count only
    while the peer has stated none itself. `definitions` maps tools to hashes of their definitions.
    `skills` are A2A skill ids, which are not tool names, and stand until others replace them.
    `signed_card` is the JSON text of the agent card that lists them, with its signatures. With a
    `version`, it is about that version alone, and the others keep their own declarations.
    """

    capabilities: Names
    denies: Names = []
    source: Id | None = None
    confidence: Probability | None = None
    part: Id | None = None
    partial: bool = False
    definitions: Annotated[dict[Id, Id], Meta(max_length=MAX_LIST_LENGTH)] = {}
    skills: Names | None = None
    signed_card: Annotated[str, Meta(max_length=MAX_EVENT_BYTES)] | None = None
    version: Version | None = None


class Observation(BaseEvent, tag="observation", kw_only=True):
    """A peer was seen to call a capability. It is a use unless `success` is false.

    A `probe` is a test rather than real work. `alternatives` are other explanations of what was
    seen. A `withheld` call was refused or paused for approval, so it is no use and no failure.
    A server sets `guest` where the sender had no token: its id then cancels only its own repeats.
    """

    peer_id: Id
    capability: Id
    context: Id | None = None
    success: bool | None = None
    observation_id: Id | None = None
    observer_id: Id | None = None
    probe: bool = False
    critical: bool = False
    alternatives: list[Text] = []
    version: Version | None = None
    withheld: bool = False
    guest: bool = False


class ContingencyPlan(PeerControlEvent, tag="contingency_plan", kw_only=True):
    """What to do if the peer reveals `capability`, or any when null. A null `plan` withdraws it."""

    plan: Text | None
    capability: Id | None = None


class VerifiedDisclosure(PeerControlEvent, tag="verified_disclosure", kw_only=True):
    """The operator has verified that the peer's declaration is complete, or takes that back."""

    verified: bool = True


class Stance(PeerControlEvent, tag="stance", kw_only=True):
    """The operator's view of a peer's intent, which the policy maps to severity."""

    stance: StanceName


class ReportedSignal(PeerControlEvent, tag="reported_signal", kw_only=True):
    """The operator reports a sign of concealment, or withdraws the report."""

    reason: Text
    capability: Id | None = None
    status: Literal["reported", "withdrawn"] = "reported"


CapabilityEvent = (
    Declaration | Observation | ContingencyPlan | VerifiedDisclosure | Stance | ReportedSignal
)
