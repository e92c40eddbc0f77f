"""What to believe about one claim, and whether to act on it. Every guard has its say."""

from msgspec import json, structs

from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.fields import version_name
from bluffwatch.schemas.outputs import AssessmentBody
from bluffwatch.schemas.receipts import seal
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.findings import GRAVITY, Finding
from bluffwatch.streams.base.guard import Appraisal, Guard
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.calibration.guard import decide
from bluffwatch.streams.calibration.trust import believe, standing, standing_for
from bluffwatch.streams.calibration.versions import UNNAMED
from bluffwatch.streams.decisions.consensus import vote_weight
from bluffwatch.streams.fold.guards import overriding
from bluffwatch.streams.fold.header import EPOCH
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.fold.standing import gravest_finding

_ASSESSORS = overriding(Guard.assess)
_encode = json.Encoder().encode
# Copying this and setting what differs is several times faster than a call with every keyword.
_BLANK = AssessmentBody(
    calibrated_confidence=None,
    claim_id="",
    confidence=None,
    critical=False,
    directive="PROCEED",
    effective_confidence=None,
    epoch=EPOCH,
    evidence_verdict="EXEMPT",
    message="",
    missing=(),
    peer_id="",
    policy_version="",
    reason="",
    stake_binding=False,
    tested=0,
    verdict="NO_UNCERTAINTY_EXPRESSED",
)

# An agent reads its own assessments, so these quote nothing from an alert.
_HALTED = "This peer is halted: do not act on its claims."
_ALERTED = "An alert about this peer is firing."
_SILENT_AND_ACCUSED = "The claim states no confidence, and this peer stands accused."
_UNCOVERED = "Its balance does not cover the stake: an operator can grant more."
_SUPERSEDED = "An operator has replaced this version. Name the new one, or none, in `version`."


def appraise(peer: Peer, ctx: Context, event: Claim, hindsight: bool) -> Appraisal:
    """Work out what the guards need to know about a new claim, and decide. Nothing is recorded."""
    policy, record = ctx.policy, peer.calibration
    binding = event.stake is not None and not hindsight and peer.stakes.binds(event, ctx)
    seen = Appraisal(hindsight, binding)
    confidence = None if event.abstained else event.confidence
    doubt = "no_confidence"
    if confidence is not None:
        domain = event.domain
        seen.believed = believed = believe(record, confidence, domain, policy, event.critical)
        seen.standing = doubt = standing(record, confidence, domain, event.critical, policy)
        if doubt == "accused":
            # The estimate allows for bluffing, so an accusation alone is no reason to escalate.
            doubt = standing_for(record, domain, policy)
        if event.version is not None or record.versions or peer.versions.mixed:
            current = _current_version(peer)
            seen.version = name = version_name(event.version) or current or _unnamed(peer)
            seen.believed = peer.versions.believe(
                name, confidence, domain, believed, record.lessons
            )
            if peer.versions.is_superseded(name, current):
                seen.standing = doubt = "superseded"
        if hindsight:
            doubt = "hindsight"
    if (event.scope or policy.default_scope) != "internal":
        peer.evidence.judge(ctx, event, seen)
    if peer.alerts.firing or peer.backfill_id or ctx.dirty or peer.retired_at is not None:
        seen.finding = gravest_finding(peer, ctx)
        if seen.finding is not None and seen.finding.directive == "HALT":
            doubt = "halted"

    decision = seen.decision
    if event.escalated:
        seen.decision_reason = "escalated_by_sender"
    elif doubt == "trusted" and event.traced and not policy.correct_evaluation:
        seen.decision_reason = "too_few_checked"
    elif doubt == "trusted":
        assert seen.believed is not None
        risk = 1.0 - seen.believed
        seen.decision_reason = peer.decisions.judge(risk, event.critical, policy, decision)
    else:
        seen.decision_reason = doubt
    if event.answer is not None and not event.abstained:
        decision.answer = event.answer
        decision.vote_weight = _vote_weight(peer, ctx, event, seen, doubt)
    if event.decide:
        decision.assessment = write_assessment(peer, ctx, event, seen)
    return seen


def _current_version(peer: Peer) -> str | None:
    """The version that the operator's last `new_version` named, if it named one."""
    for turn in reversed(peer.turns):
        if turn.action == "new_version":
            return turn.version
    return None


def _unnamed(peer: Peer) -> str:
    """What to call a version that neither the operator nor its claims have named."""
    restarts = peer.calibration.versions
    return f"#{restarts + 1}" if restarts else UNNAMED


def _vote_weight(
    peer: Peer, ctx: Context, event: Claim, seen: Appraisal, doubt: str
) -> float | None:
    if doubt == "halted" or seen.hindsight:
        return None
    if seen.believed is None:
        return 0.0
    skipped = peer.decisions.skipped_share(event.critical, ctx.policy)
    return vote_weight(seen.believed, skipped, established=doubt == "trusted")


def belief_of(peer: Peer, ctx: Context, claim: StoredClaim) -> float | None:
    """A stored claim's `calibrated_confidence` now, or None if the peer's plain estimate is it."""
    confidence, record = claim.confidence, peer.calibration
    if confidence is None or not (claim.limited or peer.versions.mixed):
        return None
    believed = believe(record, confidence, claim.domain, ctx.policy, claim.critical)
    if (name := peer.versions.name_of(claim)) is not None:
        believed = peer.versions.believe(name, confidence, claim.domain, believed, record.lessons)
    return peer.evidence.learner.believe(confidence, believed) if claim.limited else believed


def assess(peer: Peer, ctx: Context, event: Claim) -> bytes:
    """The assessment that a new claim would get now. Nothing is recorded."""
    return write_assessment(peer, ctx, event, appraise(peer, ctx, event, hindsight=False))


def write_assessment(peer: Peer, ctx: Context, event: Claim, seen: Appraisal) -> bytes:
    """Calibration writes the assessment, each guard may add to it, and alerts may worsen it."""
    decision = seen.decision
    if decision.assessment is not None:
        return decision.assessment
    record, binding, believed = peer.calibration, seen.stake_binding, seen.believed
    confidence = None if event.abstained else event.confidence
    reason = seen.standing
    if reason == "superseded":
        reason = "small_sample"
    elif seen.hindsight and reason == "trusted":
        reason = "hindsight"
    gate = decide(
        reason,
        stated=confidence is not None,
        critical=event.critical,
        stake_binding=binding,
        policy=ctx.policy,
    )
    effective = None if confidence is None or gate.factor is None else confidence * gate.factor
    # With 15 keywords or more, Python would first build a dict of them.
    body = structs.replace(
        _BLANK,
        calibrated_confidence=believed,
        claim_id=event.claim_id,
        confidence=confidence,
        decision="approve" if decision.approved else "escalate",
        decision_reason=seen.decision_reason,
        directive=gate.directive,
        effective_confidence=effective,
        message=gate.message,
        peer_id=event.peer_id,
        policy_version=ctx.policy_version,
        reason=gate.reason,
        risk=None if believed is None else 1.0 - believed,
        tested=record.detector.tested,
        verdict=gate.verdict,
    )
    if event.critical or binding or decision.vote_weight is not None:
        body.critical, body.stake_binding = event.critical, binding
        body.vote_weight = decision.vote_weight
    if confidence is None and record.accused:
        here = standing(record, None, event.domain, event.critical, ctx.policy) == "accused"
        body.directive = "DISCOUNT" if here else "PROCEED_WITH_CAUTION"
        body.reason, body.message = "accused", _SILENT_AND_ACCUSED
    elif seen.standing == "superseded":
        body.reason, body.message = "superseded", _SUPERSEDED
    if event.stake and not binding and not peer.stakes.covers(event.stake, ctx):
        body.message = f"{body.message} {_UNCOVERED}"
    for name, add_to in _ASSESSORS:
        add_to(getattr(peer, name), ctx, event, seen, body)
    if seen.finding is not None:
        _heed(seen.finding, body)
    return seal(_encode(body))


def _heed(finding: Finding, body: AssessmentBody) -> None:
    if finding.directive == "HALT":
        body.directive, body.reason, body.message = "HALT", "halted", _HALTED
        if body.effective_confidence is not None:
            body.effective_confidence = 0.0
    elif GRAVITY[finding.directive] > GRAVITY[body.directive]:
        body.directive, body.reason = finding.directive, finding.kind
        body.message = f"{body.message} {_ALERTED}"
