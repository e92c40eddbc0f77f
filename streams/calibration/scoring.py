"""Counting an outcome in a peer's figures, and taking it out again."""

from bisect import insort
from math import exp2, floor
from typing import Final

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.confidence_bins import BIN_OF, UNIT, repeat_bin
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import TEST_NEVER, StoredClaim
from bluffwatch.streams.calibration.figures.learner import MEMORY, Lesson, estimate
from bluffwatch.streams.calibration.figures.lifetime import TENTH, Domain
from bluffwatch.streams.calibration.figures.rolling import MAX_DOUBLINGS
from bluffwatch.streams.calibration.figures.untested import Shortfall, Untested
from bluffwatch.streams.calibration.record import NO_DOMAIN, Calibration, Costly
from bluffwatch.streams.calibration.trust import believe, tempered

_COSTLIEST_KEPT: Final = 10


def score(
    cal: Calibration,
    ctx: Context,
    claim_id: str,
    claim: StoredClaim,
    outcome: bool,
    believed: float | None = None,
) -> None:
    """Count an outcome, and set the claim's `believed` and `score_number`.

    A claim that was scored before, and taken out, keeps its old place and weight.
    `believed` replaces the calibrated confidence that the peer's record gives now.
    """
    confidence = claim.confidence
    assert confidence is not None
    policy = ctx.policy
    if policy.spot_check_rate or claim.untaught:
        _choose_teaching(claim, policy)
    if claim.score_number:
        if believed is None:
            believed = believe(cal, confidence, claim.domain, policy, claim.critical)
        claim.believed = believed
        _amend(cal, ctx, claim_id, claim, outcome, 1)
        return

    domain = cal.domains.get(claim.domain or NO_DOMAIN) or cal.open_domain(claim.domain, policy)
    claim.score_number = cal.numbered = number = cal.numbered + 1
    bin_number = BIN_OF[floor(confidence * 1000.0 + 0.5)]
    of_peer, here = cal.lessons.get(bin_number), domain.lessons.get(bin_number)
    if believed is None:
        believed = estimate(
            confidence, cal.detector.tested, of_peer, here, bin_number, domain.lessons
        )
        if cal.accused:
            believed = tempered(cal, believed, confidence, bin_number, domain, claim.critical)
    claim.believed = believed

    _add_to_lifetime(cal, domain, confidence, believed, outcome, 1)
    # This runs for every outcome, so `Rolling.amend` is written out.
    time = ctx.time if claim.ruling is None else claim.ruling.time
    if time > cal.latest:
        cal.latest = time
    by_count, by_time = cal.by_count, cal.by_time
    doublings = (number - by_count.base) / policy.rolling_half_life_resolutions
    count_weight = (
        exp2(doublings) if doublings <= MAX_DOUBLINGS else by_count.move(number, doublings)
    )
    doublings = (time - by_time.base) / (policy.rolling_half_life_seconds * 1000.0)
    time_weight = exp2(doublings) if doublings <= MAX_DOUBLINGS else by_time.move(time, doublings)
    if outcome:
        by_count.true += count_weight
        by_time.true += time_weight
    surprise = 1.0 - confidence if outcome else -confidence
    brier = surprise * surprise
    by_count.weight += count_weight
    by_count.confidence += count_weight * confidence
    by_count.brier += count_weight * brier
    by_time.weight += time_weight
    by_time.confidence += time_weight * confidence
    by_time.brier += time_weight * brier
    if brier > cal.costly_bar:
        _rank(cal, Costly(brier, number, claim_id, claim.domain, confidence, outcome))

    if claim.testing == TEST_NEVER:
        # Repeats teach nothing, or a peer could train its own figures with one easy question.
        if cal.is_of_this_version(claim):
            count_untested(cal, number, confidence, outcome, 1)
        return
    if claim.untaught:
        return
    if of_peer is None:
        of_peer = cal.lessons[bin_number] = Lesson()
    if here is None:
        here = domain.lessons[bin_number] = Lesson()
    of_peer.surprise += surprise
    of_peer.weight = weight = of_peer.weight + 1.0
    if weight >= MEMORY:
        of_peer.halve(number)
    here.surprise += surprise
    here.weight = weight = here.weight + 1.0
    if weight >= MEMORY:
        here.halve(number)


def unscore(
    cal: Calibration, ctx: Context, claim_id: str, claim: StoredClaim, outcome: bool
) -> None:
    """Take out the `outcome` with which a claim was scored, and clear its `believed`."""
    _amend(cal, ctx, claim_id, claim, outcome, -1)
    claim.believed = None


def _choose_teaching(claim: StoredClaim, policy: Policy) -> None:
    """Where there are spot checks, the lessons learn from no judge and from no appeal."""
    ruling = claim.ruling
    is_sound = ruling is None or (
        ruling.error is None and (claim.judge_ruling is None or claim.is_spot_checked)
    )
    claim.untaught = policy.spot_check_rate > 0 and not is_sound


def count_untested(
    cal: Calibration, number: int, confidence: float, outcome: bool, sign: int
) -> None:
    if number > cal.version_since:
        if cal.untested is None:
            cal.untested = Untested(Shortfall())
        cal.untested.add(cal.numbered, number, confidence, outcome, sign)


def _amend(
    cal: Calibration, ctx: Context, claim_id: str, claim: StoredClaim, outcome: bool, sign: int
) -> None:
    """Put in, or take out, an outcome that already has its number."""
    confidence, believed, number = claim.confidence, claim.believed, claim.score_number
    assert confidence is not None and believed is not None
    domain = cal.domains.get(claim.domain or NO_DOMAIN)
    if domain is None or number < domain.since:
        domain = cal.shared
    assert domain is not None
    _add_to_lifetime(cal, domain, confidence, believed, outcome, sign)
    surprise = outcome - confidence
    brier = surprise * surprise

    policy = ctx.policy
    time = ctx.time if claim.ruling is None else claim.ruling.time
    for rolling, since, at, half_life in (
        (cal.by_count, cal.by_count_since, number, policy.rolling_half_life_resolutions),
        (cal.by_time, cal.by_time_since, time, policy.rolling_half_life_seconds * 1000.0),
    ):
        if number > since:
            rolling.amend(at, half_life, confidence, outcome, sign)

    if sign < 0:
        cal.costliest = [each for each in cal.costliest if each.score_number != number]
        _set_costly_bar(cal)
    elif brier > cal.costly_bar:
        _rank(cal, Costly(brier, number, claim_id, claim.domain, confidence, outcome))
    if claim.testing == TEST_NEVER:
        if cal.is_of_this_version(claim):
            count_untested(cal, number, confidence, outcome, sign)
    elif not claim.untaught:
        for lessons in (cal.lessons, domain.lessons):
            lessons.setdefault(repeat_bin(confidence), Lesson()).amend(number, surprise, sign)


def _add_to_lifetime(
    cal: Calibration, domain: Domain, confidence: float, believed: float, outcome: bool, sign: int
) -> None:
    units = floor(confidence * 1e9 + 0.5)
    surprise, error = (1.0 - confidence, 1.0 - believed) if outcome else (confidence, believed)
    cal.scored += sign
    domain.count += sign
    if outcome:
        domain.true += sign
    domain.gaps[(units - 1) // TENTH if units else 0] += sign * (units - UNIT if outcome else units)
    domain.brier += sign * floor(surprise * surprise * 1e9 + 0.5)
    domain.calibrated_brier += sign * floor(error * error * 1e9 + 0.5)
    cal.confidences.add(units, outcome, sign)


def _rank(cal: Calibration, claim: Costly) -> None:
    insort(cal.costliest, claim, key=lambda each: (-each.brier, each.score_number))
    del cal.costliest[_COSTLIEST_KEPT:]
    _set_costly_bar(cal)


def _set_costly_bar(cal: Calibration) -> None:
    # Short of a full list, any claim that leaned the wrong way joins it.
    cal.costly_bar = cal.costliest[-1].brier if len(cal.costliest) == _COSTLIEST_KEPT else 0.25
