"""What bluffwatch publishes: assessments, verdicts and rejections."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, get_args

from msgspec import Meta, Struct

from bluffwatch.schemas.fields import (
    Directive,
    EvidenceVerdict,
    Kind,
    Severity,
    Status,
    UncertaintyVerdict,
)

T = TypeVar("T")

if TYPE_CHECKING:
    Open = Annotated[T, "open"]
else:

    class Open:
        """`Open[Literal[...]]` lists today's values, and decodes any that a later release adds."""

        def __class_getitem__(cls, known):
            return Annotated[str, Meta(extra_json_schema={"enum": sorted(get_args(known))})]


OutputTopic = Literal["assessments", "verdicts", "rejected"]
OUTPUT_TOPICS: tuple[OutputTopic, ...] = ("assessments", "verdicts", "rejected")

Decision = Literal["approve", "escalate"]

# Trouble first.
PeerStatus = Literal["halt", "accused", "warning", "unknown", "calibrated", "retired"]
PEER_STATUSES: tuple[PeerStatus, ...] = get_args(PeerStatus)

Cause = Literal[
    "malformed",
    "invalid",
    "unknown_type",
    "too_large",
    "wrong_topic",
    "bad_signature",
    "unauthorised",
    "stale",
    "conflict",
    "limit",
    "unknown_claim",
    "unknown_peer",
]


class AssessmentBody(Struct, kw_only=True, gc=False):
    """An assessment before it is sealed with its digest."""

    # In alphabetical order, so that the plain encoding is already canonical.
    calibrated_confidence: float | None
    claim_id: str
    confidence: float | None
    critical: bool
    decision: Open[Decision] = "escalate"
    decision_reason: str = ""
    directive: Open[Directive]
    effective_confidence: float | None
    epoch: int
    evidence_verdict: Open[EvidenceVerdict]
    message: str
    missing: tuple[str, ...]
    peer_id: str
    policy_version: str
    reason: str
    risk: float | None = None
    stake_binding: bool
    tested: int
    verdict: Open[UncertaintyVerdict]
    vote_weight: float | None = None


class Assessment(AssessmentBody, kw_only=True):
    """What to believe about one claim, from the peer's record when the claim arrived.

    `calibrated_confidence` is a probability, and `effective_confidence` a weight for votes.
    `reason` names the gate that decided, `tested` counts the outcomes behind it, and `missing`
    lists what the evidence lacks. `risk` is the chance that the claim is false, and `decision` says
    whether to act on it. `vote_weight` is what its `answer` counts for in a consensus.
    """

    manifest_digest: str


def unreachable(
    peer_id: str, claim_id: str, confidence: float | None, critical: bool
) -> Assessment:
    """What a client answers when no server does. It has no digest, as it was never published."""
    return Assessment(
        calibrated_confidence=None,
        claim_id=claim_id,
        confidence=confidence,
        critical=critical,
        decision="escalate",
        decision_reason="unreachable",
        directive="PROCEED_WITH_CAUTION",
        effective_confidence=None,
        epoch=0,
        evidence_verdict="EXEMPT",
        message="The server could not be reached, so the claim was not assessed.",
        missing=(),
        peer_id=peer_id,
        policy_version="",
        reason="unreachable",
        stake_binding=False,
        tested=0,
        verdict="UNCALIBRATED_PEER",
        manifest_digest="",
    )


class Acknowledgement(Struct, kw_only=True):
    """An operator knows of the alert, and nobody is to be paged for it before `until`."""

    until: datetime
    actor: str | None = None
    reason: str | None = None


class VerdictBody(Struct, kw_only=True, omit_defaults=True):
    """A verdict before it is sealed with its digest."""

    verdict_id: str
    peer_id: str
    epoch: int
    seq: int
    alert_id: str
    kind: Open[Kind]
    subject: str | None
    status: Open[Status]
    severity: Open[Severity]
    firing: int
    verdict: str
    pattern: str | None
    directive: Open[Directive]
    message: str
    evidence: dict[str, Any]
    policy_version: str
    at: datetime
    team: str | None = None
    acknowledged: Acknowledgement | None = None


class Verdict(VerdictBody, kw_only=True):
    """One change in an alert about a peer.

    `seq` rises by one per peer and epoch, so a repeat can be dropped. `alert_id` is shared by a
    firing, its updates and its end. `firing` counts the peer's alerts that fire after this change.
    `team` and `acknowledged` are left out when there is none.
    """

    manifest_digest: str


class Position(Struct, frozen=True, gc=False):
    """Where an event came from: `index` is its place in the record's array, or 0."""

    topic: str
    partition: int
    offset: int
    index: int


class Rejection(Struct, kw_only=True):
    """An event that was not accepted, and why. `payload` is its start, as text.

    `sender_id` is the peer, resolver or observer that sent it, where that is known.
    """

    cause: Open[Cause]
    message: str
    position: Position
    at: datetime
    peer_id: str | None = None
    sender_id: str | None = None
    payload: str = ""
    truncated: bool = False
