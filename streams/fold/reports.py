"""A peer's stored state, as reports."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from msgspec import json, structs

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.peers import PeerAlerts, PeerReport, PeerSummary, Turn
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import CLAIM, SETTLED, StoredClaim
from bluffwatch.streams.base.times import to_datetime
from bluffwatch.streams.calibration import alerts as calibration_alerts
from bluffwatch.streams.calibration import report as calibration_report
from bluffwatch.streams.capability import report as capability_report
from bluffwatch.streams.fold import overview
from bluffwatch.streams.fold.acts import Act
from bluffwatch.streams.fold.guards import GUARDS
from bluffwatch.streams.fold.header import EPOCH
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.fold.standing import rank_of, status_at
from bluffwatch.streams.join.book import SETTLED_PAGE, coverage_report
from bluffwatch.streams.stakes import UNIT, forfeit

_READ_AHEAD = 256

_decode_verdict = json.Decoder(Verdict).decode


def summarise(peer: Peer, policy: Policy) -> PeerSummary:
    record, policy = peer.calibration, policy.for_peer(peer.peer_id)
    verdict, pattern = calibration_alerts.summary(record, policy)
    capability_verdict, undeclared = capability_report.summary(peer.capabilities, policy)
    rank = rank_of(peer, policy)
    approved_share, approved_checked, approved_error_rate = peer.decisions.summary(policy)
    return PeerSummary(
        peer_id=peer.peer_id,
        verdict=verdict,
        pattern=pattern,
        claims=sum(peer.book.claimed),
        resolved=record.scored,
        first_accused_after=record.first_accused_after,
        **structs.asdict(calibration_report.figures(record)),
        capability_verdict=capability_verdict,
        undeclared=undeclared,
        tested=record.tested,
        open=peer.book.open.count,
        unmatched_resolutions=peer.book.unmatched + peer.book.orphaned,
        projecting=peer.evidence.habit.firing,
        firing=len(peer.alerts.firing),
        retired=peer.retired_at is not None,
        approved_share=approved_share,
        approved_checked=approved_checked,
        approved_error_rate=approved_error_rate,
        status=status_at(rank),
        rank=rank,
        team=policy.team_of(peer.peer_id),
        caution=overview.caution_of(peer, status_at(rank), policy),
    )


def alerts_of(peer: Peer) -> PeerAlerts:
    alerts = [_decode_verdict(alert.verdict) for alert in peer.alerts.firing.values()]
    alerts.sort(key=lambda verdict: verdict.seq)
    return PeerAlerts(peer_id=peer.peer_id, epoch=EPOCH, seq=peer.alerts.seq, alerts=alerts)


def report(peer: Peer, ctx: Context) -> PeerReport:
    summary = summarise(peer, ctx.policy)
    parts = {name: getattr(peer, name).report(ctx, summary.claims) for name in GUARDS}
    return PeerReport(
        **structs.asdict(summary),
        overview=overview.of(
            peer, summary, parts["calibration"], parts["decisions"], parts["stakes"], ctx
        ),
        **{name: part for name, part in parts.items() if part is not None},
        coverage=coverage_report(peer.book),
        alerts=alerts_of(peer).alerts,
        verdicts=[_decode_verdict(verdict) for verdict in peer.alerts.history(ctx)],
        turns=[_turn(act) for act in peer.turns],
        policy_version=ctx.policy_version,
    )


def _turn(act: Act) -> Turn:
    told = structs.asdict(act)
    return Turn(at=to_datetime(told.pop("time")), **told)


def receipts(peer: Peer, ctx: Context) -> Iterator[ClaimReceipt]:
    return (receipt(peer, claim_id, claim) for claim_id, claim in stored_claims(peer, ctx))


def stored_claims(peer: Peer, ctx: Context) -> Iterator[tuple[str, StoredClaim]]:
    """Every claim still kept: the settled, newest first, then those that wait, then the open."""
    settled = peer.book.settled.newest_first(SETTLED_PAGE, ctx)
    for claim_ids in (
        (item if type(item) is str else item[0] for item in settled),
        peer.book.deadlines.claim_ids(ctx),
    ):
        while keys := {
            each: CLAIM.key(peer.peer_id, each) for each in islice(claim_ids, _READ_AHEAD)
        }:
            ctx.cells.loaded.clear()
            ctx.cells.prefetch(keys.values())
            for claim_id, key in keys.items():
                claim = ctx.cells.get(CLAIM, key)
                if claim is not None and claim.page == SETTLED:
                    yield claim_id, claim
    yield from peer.book.open.claims(ctx)


def receipt(peer: Peer, claim_id: str, claim: StoredClaim) -> ClaimReceipt:
    ruling = claim.ruling
    status = _status(claim)
    stake = claim.stake if claim.page == SETTLED or peer.stakes.holds(claim) else 0
    returned = None
    if stake and claim.page == SETTLED and ruling is not None:
        outcome = None if claim.hindsight else ruling.outcome
        returned = (stake - forfeit(stake, claim.confidence, outcome)) / UNIT
    return ClaimReceipt(
        peer_id=peer.peer_id,
        claim_id=claim_id,
        claimed_at=to_datetime(claim.time),
        confidence=claim.confidence,
        question_id=claim.question_id,
        domain=claim.domain,
        critical=claim.critical,
        status=status,
        outcome=ruling.outcome if ruling else None,
        resolver_id=ruling.resolver_id if ruling else None,
        resolver_kind=ruling.kind if ruling else None,
        revision=ruling.revision if ruling else None,
        resolved_at=to_datetime(ruling.time) if ruling else None,
        tested=status == "scored" and claim.tested,
        stake=stake / UNIT if stake else None,
        stake_returned=returned,
        tags=claim.tags,
    )


def _status(
    claim: StoredClaim,
) -> Literal["open", "self_resolved", "scored", "unscored", "void", "hindsight", "expired"]:
    if claim.expired:
        return "expired"
    if claim.ruling is None:
        return "open"
    if claim.page != SETTLED:
        return "self_resolved"
    if claim.hindsight:
        return "hindsight"
    if claim.ruling.outcome is None:
        return "void"
    return "unscored" if claim.confidence is None else "scored"
