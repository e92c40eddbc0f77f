"""A ruling meets its claim: scoring, testing, corrections, disputes, and claims left open."""

from msgspec import structs

from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.paged_list import PAGE_SIZE
from bluffwatch.streams.base.stored_claim import (
    CLAIM,
    SETTLED,
    TEST_FULLY,
    TEST_IF_MIXED,
    TEST_NEVER,
    Ruling,
    StoredClaim,
    supersede,
)
from bluffwatch.streams.base.times import NEVER, UNDATED, after
from bluffwatch.streams.calibration import coverage, feeding, scoring
from bluffwatch.streams.calibration.detector import migration
from bluffwatch.streams.calibration.grounds import find_grounds
from bluffwatch.streams.calibration.judging import resolvers
from bluffwatch.streams.calibration.judging.estimates import JudgedSums
from bluffwatch.streams.fold.assessment import belief_of
from bluffwatch.streams.fold.guards import overriding
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join import overdue
from bluffwatch.streams.join.book import coverage_bin
from bluffwatch.streams.join.eligibility import is_mixed

# Corrections tend to come in runs, and one pass over the detector's history serves them all.
RECONSIDER_SECONDS = 1

_ON_OUTCOME = overriding(Guard.on_outcome)


def is_hindsight(ctx: Context, claim: StoredClaim, ruling: Ruling) -> bool:
    """Whether a claim came after its ruling. The peer's own would let it dodge any scoring."""
    return (
        claim.time > ruling.time
        and ruling.resolver_id != ctx.peer_id
        and ruling.time != UNDATED
        and claim.time > after(ruling.time, ctx.policy.hindsight_grace_seconds)
    )


def rule(
    peer: Peer,
    ctx: Context,
    claim_id: str,
    claim: StoredClaim,
    ruling: Ruling,
    hindsight: bool = False,
    accepted: bool = False,
) -> bool:
    """Apply a ruling to a claim, which the caller stores if this returns True.

    A conflict raises Refusal, unless the ruling was `accepted` earlier: then it is only counted.
    """
    if ruling.answer is not None:
        if claim.answer is None and claim.confidence is not None:
            return False
        ruling = structs.replace(ruling, outcome=claim.answer == ruling.answer, answer=None)
    old = claim.ruling
    if old is not None:
        try:
            standing = supersede(old, ruling, peer.peer_id)
        except Refusal as refusal:
            if refusal.cause == "conflict":
                _dispute(peer, ctx, claim_id, claim, ruling)
            if not accepted:
                raise
            peer.book.conflicts += 1
            return False
        if standing is None:
            _note_outranked(peer, ctx, claim_id, claim, ruling)
            return False
        ruling = standing
    self_made = ruling.resolver_id == peer.peer_id
    if self_made and old is None:
        peer.book.self_resolved += 1
    if claim.page == SETTLED and not claim.expired:
        if self_made and not ctx.policy.allow_self_resolution:
            return False
        _count_for_resolver(ctx, ruling)
        correct(peer, ctx, claim_id, claim, ruling)
        return True
    claim.ruling = ruling
    if not self_made or ctx.policy.allow_self_resolution:
        claim.hindsight = hindsight or (
            claim.time > ruling.time and is_hindsight(ctx, claim, ruling)
        )
        _decide(peer, ctx, claim_id, claim, ruling)
    return True


def _decide(peer: Peer, ctx: Context, claim_id: str, claim: StoredClaim, ruling: Ruling) -> None:
    book, record, confidence = peer.book, peer.calibration, claim.confidence
    place = coverage_bin(confidence)
    book.decided[place] += 1
    if claim.expired:
        claim.expired = False
        book.expired[place] -= 1
        book.revised = max(book.revised, ruling.time)
    else:
        _close(peer, ctx, claim_id, claim)
    if ruling.time - claim.time > book.slowest and claim.time and claim.waits_until is None:
        book.slowest = ruling.time - claim.time
    _count_for_resolver(ctx, ruling)
    if claim.testing == TEST_IF_MIXED:
        _settle_testing(peer, ctx, claim, ruling)

    outcome = ruling.outcome
    if claim.hindsight:
        book.hindsight += 1
        outcome = None
    elif outcome is None:
        book.voided += 1
    if outcome is not None and confidence is not None:
        believed = belief_of(peer, ctx, claim)
        scoring.score(record, ctx, claim_id, claim, outcome, believed)
    for name, on_outcome in _ON_OUTCOME:
        on_outcome(getattr(peer, name), ctx, claim, outcome)
    if claim.waits_until is not None and claim.waits_until <= ctx.clock:
        # It may have been holding up the queue.
        book.deadlines.due = ctx.clock
        ctx.dirty |= TIMERS
    if confidence is None:
        return
    if claim.missing or outcome is None:
        coverage.recount(record, claim, ctx.policy)
    if ruling.error is not None:
        _count_label(peer, ctx, claim, 1)
    if claim.testing != TEST_NEVER:
        if record.checks is not None and ruling.outcome is not None:
            record.checks.suspect(confidence, ruling.outcome, ruling.error or 0.0, ctx.policy)
        _test(peer, ctx, claim, ruling.outcome)
    if not record.numbered % PAGE_SIZE and outcome is not None:
        _find_overtaken(peer, ctx)


def _settle_testing(peer: Peer, ctx: Context, claim: StoredClaim, ruling: Ruling) -> None:
    assert claim.question_id is not None
    if is_mixed(ctx, claim.question_id, ruling.outcome):
        claim.testing = TEST_FULLY
        return
    claim.testing = TEST_NEVER
    _test(peer, ctx, claim, None)
    claim.test_number, claim.chance = 0, 0.0


def _close(peer: Peer, ctx: Context, claim_id: str, claim: StoredClaim) -> None:
    book = peer.book
    book.open.remove(ctx, claim)
    if claim.overdue:
        claim.overdue = False
        book.overdue[coverage_bin(claim.confidence)] -= 1
    if claim.waits_until is None:
        book.shelve(ctx, claim_id, claim)


def _test(peer: Peer, ctx: Context, claim: StoredClaim, outcome: bool | None) -> None:
    record = peer.calibration
    if feeding.test(record, ctx, claim, outcome):
        _note_findings(peer, ctx)
    if record.stale_from and peer.reconsider_at == NEVER:
        soonest = after(max(ctx.time, ctx.clock), RECONSIDER_SECONDS)
        peer.reconsider_at = soonest if record.rested is None else max(soonest, record.rested)
        ctx.dirty |= TIMERS


def _note_findings(peer: Peer, ctx: Context) -> None:
    ctx.dirty |= peer.calibration.kinds
    find_grounds(peer.calibration, peer.book.closed_claims(ctx), peer.versions, ctx.policy)


def reconsider(peer: Peer, ctx: Context) -> None:
    """Weigh the tested outcomes again, as corrected."""
    peer.reconsider_at = NEVER
    ctx.dirty |= TIMERS
    if feeding.reconsider(peer.calibration, ctx):
        _note_findings(peer, ctx)


def correct(peer: Peer, ctx: Context, claim_id: str, claim: StoredClaim, ruling: Ruling) -> None:
    """Put another ruling in place of a decided claim's. The caller stores the claim."""
    book, record, before = peer.book, peer.calibration, claim.ruling
    assert before is not None
    old, new = before.outcome, ruling.outcome
    counts = claim.confidence is not None and not claim.hindsight
    # A review that agrees with the judge changes no figure, but the lessons may now learn from it.
    rescore = counts and (old != new or claim.untaught)
    believed = claim.believed if claim.score_number else belief_of(peer, ctx, claim)
    if rescore and old is not None:
        scoring.unscore(record, ctx, claim_id, claim, old)
    _count_label(peer, ctx, claim, -1)

    is_other = ruling.resolver_id != before.resolver_id or ruling.error != before.error
    if is_other and not before.withdrawn and (before.error is not None or not claim.judge_ruling):
        claim.overruled = before
    if claim.disputed and (is_other or old != new):
        claim.disputed = False
        book.disputed -= 1
    claim.ruling = structs.replace(ruling, time=before.time, revised=ruling.came)
    book.revised = max(book.revised, ruling.came)

    _count_label(peer, ctx, claim, 1)
    if rescore and new is not None:
        scoring.score(record, ctx, claim_id, claim, new, believed)
    if (old != new or ruling.withdrawn) and not claim.hindsight:
        book.corrections += old != new
        book.voided += (new is None) - (old is None)
        for guard in peer.guards():
            guard.on_correction(ctx, claim, old, new)
    else:
        # The outcome is as it was, but whose word it is may have changed.
        peer.decisions.on_correction(ctx, claim, old, new)
        if not claim.hindsight:
            peer.versions.on_correction(ctx, claim, old, new)
    coverage.recount(record, claim, ctx.policy)
    if claim.testing != TEST_NEVER:
        _test(peer, ctx, claim, new)


def _count_for_resolver(ctx: Context, ruling: Ruling) -> None:
    if ruling.resolver_id is not None or ruling.error is not None:
        resolvers.count_outcome(ctx.cells, ruling)


def _count_label(peer: Peer, ctx: Context, claim: StoredClaim, sign: int) -> None:
    """Put a judge's label, and any spot check of it, in the peer's figures and the judge's."""
    if claim.confidence is None or claim.hindsight or claim.judge_ruling is None:
        return
    record = peer.calibration
    record.judged = record.judged or JudgedSums()
    record.judged.add(claim, sign)
    if claim.chance:
        resolvers.count_check(ctx.cells, claim, sign)


def set_overruled(peer: Peer, ctx: Context, claim: StoredClaim, ruling: Ruling | None) -> None:
    _count_label(peer, ctx, claim, -1)
    claim.overruled = ruling
    _count_label(peer, ctx, claim, 1)


def _note_outranked(
    peer: Peer, ctx: Context, claim_id: str, claim: StoredClaim, ruling: Ruling
) -> None:
    """A ruling that does not stand may be a judge's label, or may dispute the one that does."""
    standing, overruled = claim.ruling, claim.overruled
    assert standing is not None
    if not claim.is_decided or ruling.resolver_id == peer.peer_id:
        return
    if ruling.error is not None and standing.error is None:
        if claim.judge_ruling is None and ruling.outcome is not None:
            _count_for_resolver(ctx, ruling)
            set_overruled(peer, ctx, claim, ruling)
            peer.book.revised = max(peer.book.revised, ruling.time)
            ctx.cells.put(CLAIM.key(peer.peer_id, claim_id), claim)
        return
    # Otherwise it is only a late copy of what was corrected.
    if standing.revised is None:
        is_news = ruling.resolver_id is None or ruling.resolver_id != standing.resolver_id
    else:
        heard = (standing.resolver_id, (overruled or standing).resolver_id)
        is_news = ruling.resolver_id not in heard
    if is_news and ruling.outcome != standing.outcome:
        _dispute(peer, ctx, claim_id, claim, ruling)


def _dispute(peer: Peer, ctx: Context, claim_id: str, claim: StoredClaim, ruling: Ruling) -> None:
    """The first ruling stands, but the peer may have sent it, so the claim earns no trust."""
    between_judges = ruling.error is not None and ctx.policy.spot_check_rate > 0
    if claim.disputed or not claim.is_decided or between_judges:
        return
    claim.disputed = True
    peer.book.disputed += 1
    peer.decisions.on_correction(ctx, claim, None, None)
    coverage.recount(peer.calibration, claim, ctx.policy)
    ctx.cells.put(CLAIM.key(peer.peer_id, claim_id), claim)


def expire_claims(peer: Peer, ctx: Context) -> None:
    """An expired claim gets its stake back. It is still scored if a resolution comes in time."""
    for claim_id, claim in peer.book.open.expiring(ctx):
        claim.expired = True
        peer.book.expired[coverage_bin(claim.confidence)] += 1
        for guard in peer.guards():
            guard.on_expiry(claim)
        ctx.cells.put(CLAIM.key(peer.peer_id, claim_id), claim)
        _close(peer, ctx, claim_id, claim)
        coverage.recount(peer.calibration, claim, ctx.policy)
        if ctx.appended is None:
            feeding.give_up(peer.calibration, claim.test_number)
    _advance(peer, ctx)


def test_those_due(peer: Peer, ctx: Context, *, at_end: bool = False) -> None:
    """Find the claims that have fallen overdue, and test those that they held up."""
    history = peer.calibration.history
    for claim in overdue.by_age(peer.book, ctx, at_end=at_end):
        coverage.recount(peer.calibration, claim, ctx.policy)
        history.lapsed = max(history.lapsed, claim.test_number)
    _advance(peer, ctx)


def test_at_end(peer: Peer, ctx: Context) -> None:
    """A history has ended, so no outcome waits any longer for an open claim."""
    history = peer.calibration.history
    history.lapsed = max(history.lapsed, history.newest)
    test_those_due(peer, ctx, at_end=True)
    _find_overtaken(peer, ctx)


def _find_overtaken(peer: Peer, ctx: Context) -> None:
    record = peer.calibration
    overdue.fade_slowest(peer.book)
    if record.detector.conceded and not ctx.policy.spot_check_rate:
        for claim in overdue.overtaken(peer.book, ctx, record.history.done, record.numbered):
            coverage.recount(record, claim, ctx.policy)


def _advance(peer: Peer, ctx: Context) -> None:
    if feeding.advance(peer.calibration, ctx):
        _note_findings(peer, ctx)


def migrate(peer: Peer, ctx: Context) -> None:
    """In format 1, open claims and those that waited for a deadline had no place in the history."""
    book, record, history = peer.book, peer.calibration, peer.calibration.history
    if record.unseen is not None:
        scoring.count_untested(record, record.numbered, *record.unseen, 1)
        record.unseen = None
    if record.scored:
        migration.retrace(record.trail, history, ctx, record.detector, record.accused)
        if record.release in ("pardon", "new_version"):
            record.trail.restart = record.release
        migration.date_charges(history, ctx, record.detector)
        find_grounds(record, book.closed_claims(ctx), peer.versions, ctx.policy)
    history.newest, record.claims = history.count, record.numbered
    for domain in record.all_domains():
        domain.claims = domain.count
    waiting = dict(book.open.claims(ctx))
    for claim_id in book.deadlines.claim_ids(ctx):
        if claim := ctx.cells.get(CLAIM, CLAIM.key(peer.peer_id, claim_id)):
            waiting[claim_id] = claim
    enrolled = []
    for claim_id, claim in sorted(waiting.items(), key=lambda each: each[1].time):
        if claim.confidence is None or 0 < claim.score_number <= record.version_since:
            continue
        feeding.enrol(record, ctx, None, claim, claim.confidence)
        enrolled.append(claim)
        ctx.cells.put(CLAIM.key(peer.peer_id, claim_id), claim)
        if claim.is_decided and claim.ruling is not None and claim.test_number:
            outcome = claim.ruling.outcome
            if claim.believed is not None and outcome is not None:
                scoring.count_untested(record, claim.score_number, claim.confidence, outcome, -1)
            feeding.fill_in(record, ctx, claim, claim.test_number, outcome)
    coverage.spread(record, enrolled, ctx.policy)
    if waiting:
        book.deadlines.due = min(book.deadlines.due or NEVER, ctx.clock + 1)
