"""A peer's one standing, across every guard. Lists, counts and assessments take it from here."""

from collections.abc import Iterable
from typing import Final

from bluffwatch.schemas.outputs import PEER_STATUSES, PeerStatus
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.findings import GRAVITY, Finding
from bluffwatch.streams.calibration.alerts import peer_standing
from bluffwatch.streams.fold.peer import Peer

_RANKS: Final = {status: 2 * place for place, status in enumerate(PEER_STATUSES)}


def gravest_finding(peer: Peer, ctx: Context) -> Finding | None:
    """The gravest finding that bears on all its claims. Calibration judges each claim apart."""
    if peer.backfill_id or peer.retired_at is not None or ctx.dirty:
        findings = peer.findings(ctx.policy)
    else:
        findings = [alert.finding for alert in peer.alerts.firing.values()]
    gravest = None
    for each in findings:
        if each.kind in peer.calibration.kinds or (
            each.severity == "info" and each.directive != "HALT"
        ):
            continue
        if gravest is None or GRAVITY[each.directive] > GRAVITY[gravest.directive]:
            gravest = each
    return gravest


def rank_of(peer: Peer, policy: Policy) -> int:
    """From 0 to 11, trouble first: by status, and within a status, those with an alert."""
    if peer.retired_at is not None:
        return _RANKS["retired"] + 1
    if peer.backfill_id:
        findings = peer.findings(policy)
    else:
        findings = [alert.finding for alert in peer.alerts.firing.values()]
    return _RANKS[_status(peer_standing(peer.calibration, policy), findings)] + (not findings)


def status_at(rank: int) -> PeerStatus:
    return PEER_STATUSES[rank // 2]


def _status(calibration: str, findings: Iterable[Finding]) -> PeerStatus:
    warned = False
    for finding in findings:
        if finding.directive == "HALT":
            return "halt"
        warned |= finding.severity != "info"
    if calibration == "accused":
        return "accused"
    if warned:
        return "warning"
    return "calibrated" if calibration == "trusted" else "unknown"
