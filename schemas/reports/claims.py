"""Reports of what became of a peer's claims and stakes."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from bluffwatch.schemas.fields import ResolverKind


class CoverageBin(Struct, kw_only=True):
    """Claims with a confidence above `low` and up to `high`; both are null for those with none."""

    low: float | None
    high: float | None
    claims: int
    decided: int
    open: int
    overdue: int
    expired: int


class CoverageReport(Struct, kw_only=True):
    """How many claims have been checked. Outcomes that are missing unevenly distort every figure.

    Each claim is `decided`, `open` or `expired`, and an open one may be `overdue`. `warning` is
    set when the share decided is low, or differs widely between confidence bins.
    """

    claims: int
    decided: int
    open: int
    overdue: int
    expired: int
    coverage: float | None
    bins: list[CoverageBin]
    warning: str | None
    waiting_for_deadline: int
    voided: int
    hindsight: int
    self_resolved: int
    repeats: int
    corrections: int
    conflicts: int
    unmatched_resolutions: int
    orphaned_resolutions: int
    disputed: int = 0


class StakeBalance(Struct, kw_only=True):
    """`granted` + `renewed` = `available` + `held` + `forfeited`.

    A correction can overdraw `available`. `honest_loss` is what the settled stakes would have lost
    if every confidence had been right. `low` means that what is left is under a fifth of the
    grant, or under the peer's latest stake.
    """

    granted: float
    available: float
    held: float
    forfeited: float
    bound_claims: int
    uncovered_claims: int
    renews_per_day: float
    renewed: float
    honest_loss: float
    low: bool


class ClaimReceipt(Struct, kw_only=True):
    """A line of the resolution manifest: a claim, its outcome, who resolved it, and its stake."""

    peer_id: str
    claim_id: str
    claimed_at: datetime
    confidence: float | None
    question_id: str | None
    domain: str | None
    critical: bool
    status: Literal["open", "self_resolved", "scored", "unscored", "void", "hindsight", "expired"]
    outcome: bool | None
    resolver_id: str | None
    revision: int | None
    resolved_at: datetime | None
    tested: bool
    stake: float | None
    stake_returned: float | None
    resolver_kind: ResolverKind | None = None
    tags: dict[str, str | int | float | bool] | None = None
