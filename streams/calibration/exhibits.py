"""Single claims to show a person: those at fault, or else the costliest."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Final

from bluffwatch.schemas.reports.overview import Exhibit, Exhibits
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import CLAIM, StoredClaim
from bluffwatch.streams.base.times import moment
from bluffwatch.streams.base.wording import listed
from bluffwatch.streams.calibration.detector.charge import Charge
from bluffwatch.streams.calibration.grounds import SLICES_KEPT, Accused, accused_slices
from bluffwatch.streams.calibration.labels import falling_short
from bluffwatch.streams.calibration.record import Calibration, Costly

_SHOWN: Final = 10
_LEAST_FOR_A_SLICE: Final = 3
_CLAIMS_SEARCHED: Final = 1024

Claims = dict[str, StoredClaim]
# A claim's version and statement, which other guards may know.
Details = Callable[[StoredClaim], tuple[str | None, str | None]]


def exhibits(
    cal: Calibration, ctx: Context, settled: Iterable[tuple[str, StoredClaim]], details: Details
) -> Exhibits | None:
    """`settled` gives the peer's claims, newest first."""

    def misses(slices: Iterable[Accused]) -> list[Exhibit]:
        found = _misses(cal, ctx, settled, list(islice(slices, SLICES_KEPT)))
        return [_exhibit(*each, ctx, details) for each in found.items()]

    if cal.accused and ctx.policy.detector == "sequential":
        claims = misses(accused_slices(cal))
        about = "The first that went wrong in each accused slice, and the latest."
        gone = "None of them is among the claims that are still at hand."
        return Exhibits(title="Claims at fault", about=about if claims else gone, claims=claims)
    if doubted := falling_short(cal, ctx.policy):
        since_start = Charge(since=1, wealth=0.0, began=cal.history.start + 1)
        if claims := misses(Accused("domain", each.number, since_start) for _, each in doubted):
            about = f"In {listed([name for name, _ in doubted])}, where it falls short."
            return Exhibits(title="Latest misses", about=about, claims=claims)
    if not cal.costliest:
        return None
    kept = _load(ctx, [each.claim_id for each in cal.costliest])
    claims = [_costly(each, kept.get(each.claim_id), ctx, details) for each in cal.costliest]
    about = "Its worst scores. An honest peer has such misses too."
    return Exhibits(title="Costliest claims", about=about, claims=claims)


def _misses(
    cal: Calibration,
    ctx: Context,
    settled: Iterable[tuple[str, StoredClaim]],
    slices: list[Accused],
) -> Claims:
    """Each slice's first claims that went wrong, and its latest. Newest first."""

    def is_blamed(accused: Accused, claim: StoredClaim) -> bool:
        return accused.holds(cal, claim, ctx.policy) and accused.blames(claim)

    def first_of(accused: Accused) -> Claims:
        grounds = accused.stored(cal)
        kept = _load(ctx, grounds.first_claims if grounds else [])
        return {name: claim for name, claim in kept.items() if is_blamed(accused, claim)}

    room = max(_SHOWN // len(slices), _LEAST_FOR_A_SLICE)
    firsts = [first_of(each) for each in slices]
    found = [dict(islice(first.items(), room // 2)) for first in firsts]
    for claim_id, claim in islice(settled, _CLAIMS_SEARCHED):
        wanting = [pair for pair in zip(slices, found, strict=True) if len(pair[1]) < room]
        if not wanting:
            break
        for each, claims in wanting:
            if is_blamed(each, claim):
                claims[claim_id] = claim
    # A slice with no recent claims has room for more of its first.
    for claims, first in zip(found, firsts, strict=True):
        claims.update(islice(first.items(), room // 2 + room - len(claims)))
    pairs = (pair for claims in found for pair in claims.items())
    return dict(sorted(pairs, key=lambda pair: -pair[1].test_number))


def _load(ctx: Context, claim_ids: list[str]) -> Claims:
    """Those that are still kept."""
    keys = {claim_id: CLAIM.key(ctx.peer_id, claim_id) for claim_id in claim_ids}
    ctx.cells.prefetch(keys.values())
    return {name: claim for name, key in keys.items() if (claim := ctx.cells.get(CLAIM, key))}


def _costly(costly: Costly, claim: StoredClaim | None, ctx: Context, details: Details) -> Exhibit:
    # Its id may have been used again, or its outcome voided since the record was read.
    if claim and claim.score_number == costly.score_number and claim.believed is not None:
        return _exhibit(costly.claim_id, claim, ctx, details)
    return Exhibit(
        claim_id=costly.claim_id,
        domain=costly.domain,
        confidence=costly.confidence,
        outcome=costly.outcome,
    )


def _exhibit(claim_id: str, claim: StoredClaim, ctx: Context, details: Details) -> Exhibit:
    ruling, confidence = claim.ruling, claim.confidence
    assert ruling is not None and ruling.outcome is not None and confidence is not None
    version, statement = details(claim)
    start, link = claim.said or (None, None)
    is_allowed = ctx.policy.store_statements
    return Exhibit(
        claim_id=claim_id,
        claimed_at=moment(claim.time),
        domain=claim.domain,
        version=version or None,
        confidence=confidence,
        outcome=ruling.outcome,
        resolver_id=ruling.resolver_id,
        statement=statement or start if is_allowed else None,
        link=link if is_allowed else None,
    )
