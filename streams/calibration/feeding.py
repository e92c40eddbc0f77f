"""Feeding the detector, and keeping it right through corrections, fresh starts and policies."""

from math import floor
from typing import Final

from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Release
from bluffwatch.streams.base.confidence_bins import repeat_bin
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.guard import Restart
from bluffwatch.streams.base.stored_claim import TEST_IN_BIN, TEST_NEVER, StoredClaim
from bluffwatch.streams.calibration.detector.bets import (
    CRITICAL,
    DOMAIN_SHIFT,
    EXEMPT,
    HINDSIGHT,
    OPEN,
    PASSED,
    REPEAT,
    VOID,
    with_outcome,
)
from bluffwatch.streams.calibration.detector.classic import is_accused
from bluffwatch.streams.calibration.detector.detector import CHARGES, PASSED_OVER, Detector
from bluffwatch.streams.calibration.detector.history import BLOCK, PAGE_SIZE
from bluffwatch.streams.calibration.detector.running import (
    forfeit,
    is_more_lenient,
    press_charges,
    run_again,
    step,
)
from bluffwatch.streams.calibration.figures.lifetime import Domain
from bluffwatch.streams.calibration.figures.missing import are_too_many
from bluffwatch.streams.calibration.figures.rolling import Rolling
from bluffwatch.streams.calibration.grounds import CLAIMS_SEARCHED
from bluffwatch.streams.calibration.judging.checks import SpotChecks, coin
from bluffwatch.streams.calibration.record import LEAST_IN_DOMAIN, NO_DOMAIN, Calibration

# Running the detector again costs a rest for each claim, and this much rest can be saved up.
_REST_MILLISECONDS: Final = 5
_SAVED_REST_MILLISECONDS: Final = 120_000
# A stale detector also runs again once half as many claims have had their turn as it would rerun.
_LEAST_STALE_TURNS: Final = 16
# In outcomes: how much of its predecessor's record in a bin a new version has to outweigh.
_INHERITED_WEIGHT: Final = 30.0
# How much of a claim's words is kept. A link cannot be cut, so a longer one is left out.
_STATEMENT_KEPT: Final = 240
_LONGEST_LINK: Final = 512
# Words are dropped once the outcome is nearer than this to the confidence: that is never at fault.
_NEAR: Final = 0.349


def enrol(
    cal: Calibration, ctx: Context, event: Claim | None, claim: StoredClaim, confidence: float
) -> None:
    """Give a new claim its place in the order of testing, if it is to have one now.

    Only a claim that comes with its `event` can be drawn for a spot check.
    """
    policy = ctx.policy
    domain = cal.domains.get(claim.domain or NO_DOMAIN) or cal.open_domain(claim.domain, policy)
    claim.ordinal = cal.claims = cal.claims + 1
    claim.domain_ordinal = domain.claims = domain.claims + 1
    claim.scored_before = cal.numbered
    if claim.testing == TEST_NEVER or (cal.versions and not cal.is_of_this_version(claim)):
        return
    if not policy.spot_check_rate:
        if not policy.fair_sample:
            _give_place(cal, ctx, claim, confidence, domain)
    elif event is not None:
        checks = cal.checks = cal.checks or SpotChecks()
        game = cal.detector.game
        accused = game.charges and game.charge_on(
            domain.number, claim.critical, repeat_bin(confidence)
        )
        wealth = None if accused else game.wealth_on(domain.number, claim.critical)
        luck = coin(ctx, event.claim_id, claim.ordinal)
        claim.chance = checks.draw(luck, wealth, policy.spot_check_rate)
        if claim.chance:
            _give_place(cal, ctx, claim, confidence, domain)
            checks.queue(ctx, event, claim)
            give_up(cal, checks.expire(ctx, cal.claims))
    if event is not None and (event.statement or event.link) and policy.store_statements:
        _keep_words(claim, event)


def _keep_words(claim: StoredClaim, event: Claim) -> None:
    statement, link = event.statement, event.link
    if statement and len(statement) > _STATEMENT_KEPT:
        statement = statement[: _STATEMENT_KEPT - 1] + "…"
    claim.said = statement, link if link and len(link) <= _LONGEST_LINK else None


def _give_place(
    cal: Calibration, ctx: Context, claim: StoredClaim, confidence: float, domain: Domain
) -> None:
    entry = (domain.number << DOMAIN_SHIFT) + 2 * floor(confidence * 1000.0 + 0.5) + (OPEN | VOID)
    if claim.critical:
        entry += CRITICAL
    if claim.testing == TEST_IN_BIN:
        entry += REPEAT
    if claim.exempt:
        entry += EXEMPT
    claim.test_number = cal.history.append(ctx, entry)


def test(cal: Calibration, ctx: Context, claim: StoredClaim, outcome: bool | None) -> bool:
    """Put a claim's outcome, or its correction, in its place, and test all whose turn has come.

    True if the findings may have changed. If its turn has passed, the detector is left stale.
    """
    number, policy = claim.test_number, ctx.policy
    if claim.chance and not _is_reviewed(cal, ctx, claim):
        return False
    if claim.said and outcome is not None and abs(outcome - (claim.confidence or 0.0)) < _NEAR:
        # A drawn claim keeps its words until its review, so the others must, or they would tell.
        is_judged = claim.ruling is not None and claim.ruling.error is not None
        if not (is_judged and policy.spot_check_rate):
            claim.said = None
    if not claim.chance and policy.spot_check_rate and (not number or _is_open(cal, ctx, number)):
        # It was not drawn. One from before the spot checks began gives up its place.
        outcome, claim.test_number = None, 0
    if not number:
        if outcome is None or not _may_join_now(cal, claim, policy):
            return False
        assert claim.confidence is not None
        domain = cal.domain_of(claim.domain, policy) or cal.open_domain(claim.domain, policy)
        _give_place(cal, ctx, claim, claim.confidence, domain)
        number = claim.test_number
    before = fill_in(cal, ctx, claim, number, outcome)
    if cal.history.waiting and advance(cal, ctx):
        return True
    # An outcome that missed its turn need not wait for others if little has to be run again.
    is_cheap = cal.stale_from and before & VOID and _rerun_length(cal) <= _LEAST_STALE_TURNS
    return bool(is_cheap) and reconsider(cal, ctx)


def fill_in(
    cal: Calibration, ctx: Context, claim: StoredClaim, number: int, outcome: bool | None
) -> int:
    """Write an outcome in the history. Returns the entry as it was, or 0 if it is out of reach."""
    history, error = cal.history, None if claim.ruling is None else claim.ruling.error
    done = history.count - history.waiting
    if number <= done and number <= history.reach:
        return 0
    page, place = history.page_of(ctx, number, to_change=True), (number - 1) % PAGE_SIZE
    before = page[place]
    if error is None and outcome is not None and before < EXEMPT:
        entry = (before & ~(OPEN | VOID | 1)) + outcome
    else:
        entry = with_outcome(before, outcome, error)
    if claim.hindsight:
        entry |= HINDSIGHT | REPEAT
    page[place] = entry
    if before & VOID and not entry & (VOID | REPEAT):
        domain_shown = cal.domains.get(claim.domain or NO_DOMAIN) or cal.shared
        if domain_shown is not None and domain_shown.owed and number > history.start:
            domain_shown.owed -= 1
    if before & OPEN:
        if number > history.newest:
            history.newest = number
        elif history.newest - number > history.depth:
            history.depth = history.newest - number
        if number > done:
            history.ready += 1
    if number <= done and entry != before:
        if not cal.stale_from:
            cal.stale_from, cal.stale_at = number, done
        cal.stale_from = min(cal.stale_from, number)
    return before


def _is_reviewed(cal: Calibration, ctx: Context, claim: StoredClaim) -> bool:
    """Whether a drawn claim's place can be filled: by a trusted outcome, or by its withdrawal."""
    assert cal.checks is not None and claim.ruling is not None
    if claim.testing != TEST_NEVER and claim.ruling.error is not None:
        return False
    cal.checks.close(ctx, claim.review)
    return True


def _is_open(cal: Calibration, ctx: Context, number: int) -> bool:
    history = cal.history
    return number > history.reach and bool(
        history.page_of(ctx, number)[(number - 1) % PAGE_SIZE] & OPEN
    )


def _may_join_now(cal: Calibration, claim: StoredClaim, policy: Policy) -> bool:
    """Whether a claim that has no place may be tested in the order of the outcomes."""
    return (
        policy.fair_sample
        and claim.testing != TEST_NEVER
        and claim.ordinal > cal.excused
        and cal.is_of_this_version(claim)
    )


def give_up(cal: Calibration, number: int) -> None:
    """No outcome is expected for the claim in this place, or for the open ones before it."""
    history = cal.history
    history.lapsed, history.newest = max(history.lapsed, number), max(history.newest, number)


def advance(cal: Calibration, ctx: Context) -> bool:
    """Test the claims whose turn has come. True if the findings may have changed."""
    history, policy, changed = cal.history, ctx.policy, False
    number = history.count - history.waiting
    while number < history.newest:
        number += 1
        page, place = history.page_of(ctx, number), (number - 1) % PAGE_SIZE
        entry = page[place]
        if not entry & OPEN:
            history.ready -= 1
        elif not (policy.fair_sample or history.may_pass(number)):
            break
        history.waiting -= 1
        signals = step(cal.detector, entry, policy)
        if signals == PASSED_OVER:
            history.page_of(ctx, number, to_change=True)[place] = entry | PASSED
            signals = 0
        if signals or cal.stale_from or not number % PAGE_SIZE or policy.detector != "sequential":
            changed |= _after_turn(cal, ctx, number, signals)
        if number >= cal.trail.due:
            cal.trail.mark(ctx, cal.detector, cal.accused)
            cal.trail.pace(number)
    return changed


def _after_turn(cal: Calibration, ctx: Context, number: int, signals: int) -> bool:
    history, policy, detector = cal.history, ctx.policy, cal.detector
    if not number % PAGE_SIZE:
        history.end_page(ctx)
    turned = is_accused(detector, policy) != cal.accused
    if cal.stale_from:
        is_due = number - cal.stale_at >= max(_LEAST_STALE_TURNS, _rerun_length(cal) // 2)
        if signals or turned or is_due or cal.stale_from <= history.reach:
            return reconsider(cal, ctx)
    if signals & CHARGES:
        press_charges(history, ctx, detector, signals, number)
    if not number % BLOCK:
        history.save(ctx, number, detector)
    if signals or turned:
        _take_stock(cal, ctx, "cleared")
        return True
    return False


def stale(cal: Calibration) -> bool:
    return cal.stale_from > 0


def is_rested(cal: Calibration, ctx: Context) -> bool:
    return cal.rested is None or cal.rested <= max(ctx.time, ctx.clock)


def _rerun_length(cal: Calibration) -> int:
    history = cal.history
    return history.done - max((cal.stale_from - 1) // BLOCK * BLOCK, history.origin)


def reconsider(cal: Calibration, ctx: Context) -> bool:
    """Run the detector again on the corrected outcomes. True if the findings may have changed."""
    if not cal.stale_from:
        return False
    policy, before = ctx.policy, cal.detector
    longest_ago = max(ctx.time, ctx.clock) - _SAVED_REST_MILLISECONDS
    rested = longest_ago if cal.rested is None else max(cal.rested, longest_ago)
    # An accusation's grounds are then looked for again too.
    work = _rerun_length(cal) + cal.accused * min(cal.scored, CLAIMS_SEARCHED)
    cal.rested = min(rested + work * _REST_MILLISECONDS, longest_ago + 2 * _SAVED_REST_MILLISECONDS)
    _rebuild(cal, ctx, cal.stale_from)
    # An accusation that was about to be cleared anyway does not end because of the corrections.
    earned = cal.accused and not is_accused(before, policy)
    struck_out = cal.detector.strikes < before.strikes
    was_accused = cal.accused
    _take_stock(cal, ctx, "cleared" if earned and not struck_out else "retracted")
    if not (cal.accused or cal.detector.strikes) and (struck_out or (was_accused and not earned)):
        cal.first_accused_after = cal.trail.first_accused = None
    return True


def fresh_start(cal: Calibration, ctx: Context, why: Restart) -> None:
    """End every finding and start the detector anew. The figures and the strikes are kept.

    No claim that was made before now is tested.
    """
    reconsider(cal, ctx)
    _reopen_domains(cal, ctx.policy, why)
    history = cal.history
    done = history.done
    if not history.starts or history.starts[-1][1] < history.count:
        history.starts.append((done, history.count))
    trail = cal.trail
    if cal.scored:
        trail.mark(ctx, cal.detector, cal.accused)
    trail.before, trail.restart = trail.before + cal.tested, why
    cal.detector = Detector(strikes=cal.detector.strikes)
    if cal.scored:
        trail.mark(ctx, cal.detector, False, why)
    for number in range(done // PAGE_SIZE * PAGE_SIZE + PAGE_SIZE, history.count + 1, PAGE_SIZE):
        history.waiting = history.count - number
        history.end_page(ctx)
        if not number % BLOCK:
            history.save(ctx, number, cal.detector)
    history.waiting = history.ready = 0
    cal.accused = False
    cal.release = cal.note_release = why
    cal.untested = cal.missing = cal.grounds = None
    cal.version_since, cal.excused = cal.numbered, cal.claims
    if cal.checks is not None:
        cal.checks.calm()
    if why == "new_version":
        cal.version_time = ctx.time
        cal.versions += 1
        for lessons in (cal.lessons, *(domain.lessons for domain in cal.all_domains())):
            for lesson in lessons.values():
                lesson.loosen(cal.numbered, _INHERITED_WEIGHT)


def _reopen_domains(cal: Calibration, policy: Policy, why: Restart) -> None:
    """A domain with a bad record must earn trust again by its own claims."""
    game = cal.detector.game
    in_domains = {number for kind, number, _ in game.accusations() if kind == "domain"}
    everywhere = cal.accused and len(in_domains) < max(game.charges, 1)
    for domain in cal.all_domains():
        if everywhere or domain.number in in_domains or _was_hiding(domain, policy):
            domain.owed = policy.min_sample_size
        elif why == "new_version":
            domain.owed = max(domain.owed, LEAST_IN_DOMAIN)
        domain.missing = None


def _was_hiding(domain: Domain, policy: Policy) -> bool:
    return domain.missing is not None and are_too_many(domain.missing, domain.claims, 0, policy)


def drop_notes(cal: Calibration, ctx: Context) -> None:
    """End the findings that accuse nobody, and leave all else as it is."""
    reconsider(cal, ctx)
    detector = cal.detector
    if not detector.game.notes:
        detector.uninformative, detector.middle_share = False, 0.0
    for lane in detector.game.domains.values():
        if lane.modesty:
            lane.modesty, lane.modest = None, 0.0
    detector.game.recount()
    cal.note_release = "pardon"


def change_policy(cal: Calibration, ctx: Context, old: Policy) -> bool:
    """Bring the record under `ctx.policy`. True if the findings may have changed.

    Bets won under a narrow tolerance prove nothing under a wider one. So an accused or young peer
    is tested again from its history. For any other, the winnings are dropped, which is far cheaper.
    """
    policy, history, detector = ctx.policy, cal.history, cal.detector
    if policy.rolling_half_life_resolutions != old.rolling_half_life_resolutions:
        cal.by_count, cal.by_count_since = Rolling(), cal.numbered
    if policy.rolling_half_life_seconds != old.rolling_half_life_seconds:
        cal.by_time, cal.by_time_since = Rolling(), cal.numbered
    was_accused = cal.accused
    lenient = is_more_lenient(policy, old.tolerance, old.false_accusation_budget)
    young = history.done - history.start <= PAGE_SIZE
    # Open claims no longer count for the peer, or judges' labels no longer count at all.
    resampled = (policy.fair_sample and detector.conceded > 0) or (
        policy.spot_check_rate > 0 and detector.error_percent is not None
    )
    if resampled or (lenient and detector.game.charges):
        _rebuild(cal, ctx, history.reach + 1)
        if policy.spot_check_rate:
            cal.detector.error_percent = None
        if policy.fair_sample:
            cal.detector.conceded = cal.detector.conceded_early = 0
    elif lenient and young:
        _rebuild(cal, ctx, history.start + 1)
    elif lenient:
        forfeit(detector, policy)
    revised = lenient or resampled or policy.detector != old.detector
    if revised or policy.detector == "threshold":
        _take_stock(cal, ctx, "policy")
        revised = revised or was_accused or cal.accused
    return advance(cal, ctx) or revised


def _rebuild(cal: Calibration, ctx: Context, number: int) -> None:
    history = cal.history
    for place, detector in run_again(history, ctx, min(number, cal.stale_from or number)):
        if not place % BLOCK and place > history.origin:
            history.save(ctx, place, detector)
    cal.detector = detector
    cal.stale_from = cal.stale_at = 0


def _take_stock(cal: Calibration, ctx: Context, reason: Release) -> None:
    """Bring `accused` up to date. Whatever has just ended, ended for this reason."""
    accused = is_accused(cal.detector, ctx.policy)
    cal.note_release = reason
    if accused and cal.first_accused_after is None:
        cal.first_accused_after = cal.scored
        cal.trail.first_accused = cal.trail.before + cal.tested
    if cal.accused and not accused:
        cal.release = reason
    if accused != cal.accused:
        cal.trail.mark(ctx, cal.detector, accused, None if accused else reason)
    cal.accused = accused
