"""A claim arrives: it is assessed, recorded, and joined to any resolution that came first."""

from collections.abc import Sequence
from zlib import crc32

from bluffwatch.schemas.answers import answer_key
from bluffwatch.schemas.events import Claim
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.stored_claim import (
    AWAITED,
    CLAIM,
    TEST_IF_MIXED,
    TEST_NEVER,
    Ruling,
    StoredClaim,
)
from bluffwatch.streams.base.times import NEVER, UNDATED, after, to_millis
from bluffwatch.streams.calibration import coverage, feeding
from bluffwatch.streams.fold import outcomes
from bluffwatch.streams.fold.assessment import appraise, write_assessment
from bluffwatch.streams.fold.guards import overriding
from bluffwatch.streams.fold.peer import Peer, come_back
from bluffwatch.streams.join import overdue, questions
from bluffwatch.streams.join.book import coverage_bin
from bluffwatch.streams.join.eligibility import (
    choose_for_hindsight,
    choose_testing,
    join_group,
)
from bluffwatch.streams.join.questions import Question, Share

_ON_CLAIM = overriding(Guard.on_claim)


def take_claim(peer: Peer, ctx: Context, event: Claim, key: str, assess: bool) -> bytes | None:
    """Returns the assessment, if one is wanted and the claim is no repeat. Raises Refusal.

    `key` is the claim's cell.
    """
    book = peer.book
    confidence = None if event.abstained else event.confidence
    found = ctx.cells.get(CLAIM, key)
    if found is not None and found.page != AWAITED:
        _check_repeat(peer, ctx, found, event, confidence)
        book.repeats += 1
        return None
    if book.open.count >= ctx.policy.max_open_claims and found is None:
        raise Refusal("limit", f"the peer has {book.open.count} open claims (max_open_claims)")
    deadline = None if event.deadline is None else _deadline_of(ctx, event)

    claim = StoredClaim(confidence, ctx.time, 0, 0, event.domain, event.question_id)
    claim.critical = event.critical
    claim.tags = event.tags
    claim.version = peer.calibration.versions
    if event.answer is not None:
        claim.answer = answer_key(event.answer)
    if event.statement is not None:
        claim.words = crc32(event.statement.encode())
    if event.traced:
        claim.exempt = not ctx.policy.correct_evaluation
    if ctx.clock > ctx.time:
        claim.delay = ctx.clock - ctx.time
    share = None
    early: Sequence[Ruling] = ()
    if event.question_id is not None:
        question, share = _join_question(peer, ctx, event.question_id, event.claim_id)
        if share.ruling or question.rulings:
            kept = (share.ruling, *question.rulings)
            early = [each for each in kept if each is not None and not each.withdrawn]
    if found is not None and found.ruling is not None:
        early = [found.ruling, *early]
        book.note_matched(ctx)
    hindsight = False
    for ruling in early:
        hindsight |= outcomes.is_hindsight(ctx, claim, ruling)
    if confidence is None:
        claim.testing = TEST_NEVER
    elif hindsight:
        claim.testing = choose_for_hindsight(confidence, share)
    elif share is not None or event.group is not None:
        _choose_testing(peer, ctx, event.group, claim, confidence, share)
    if deadline is not None and (hindsight or claim.testing >= TEST_NEVER):
        # The first claim on its question, or in its group, is watched in its stead.
        deadline, claim.has_deadline = None, True
    if early and share is not None and not hindsight and _could_read(claim, share, early, ctx):
        claim.testing = TEST_NEVER

    if peer.retired_at is not None:
        come_back(peer, ctx)
    record = peer.calibration
    if peer.reconsider_at != NEVER and record.accused and feeding.is_rested(record, ctx):
        outcomes.reconsider(peer, ctx)
    seen = appraise(peer, ctx, event, hindsight)
    assessment = write_assessment(peer, ctx, event, seen) if assess else None

    book.claimed[coverage_bin(confidence)] += 1
    book.open.add(ctx, event.claim_id, claim)
    for name, on_claim in _ON_CLAIM:
        on_claim(getattr(peer, name), ctx, event, seen, claim)
    if confidence is not None:
        feeding.enrol(record, ctx, event, claim, confidence)
    # A timer that is set for an older claim comes first, unless it is a deadline's.
    if deadline is not None or book.deadlines.due is None or book.deadlines.size:
        overdue.watch(book, ctx, event.claim_id, claim, deadline)
    ctx.cells.put(key, claim)
    for ruling in early:
        outcomes.rule(peer, ctx, event.claim_id, claim, ruling, hindsight, accepted=True)
    return assessment


def is_repeat(found: StoredClaim, event: Claim) -> bool:
    """Whether this is the stored claim again. A copy may leave out the words and the answer."""
    confidence = None if event.abstained else event.confidence
    first = (found.confidence, found.question_id, found.domain, found.critical)
    return (
        first == (confidence, event.question_id, event.domain, event.critical)
        and (event.statement is None or found.words in (None, crc32(event.statement.encode())))
        and (event.answer is None or found.answer in (None, answer_key(event.answer)))
    )


def _check_repeat(
    peer: Peer, ctx: Context, found: StoredClaim, event: Claim, confidence: float | None
) -> None:
    """Another claim under an old id is lost to testing, so it counts against coverage."""
    if is_repeat(found, event):
        return
    if confidence is not None:
        peer.book.disputed += 1
        coverage.count_refused(peer.calibration, event.domain, ctx.policy)
    raise Refusal(
        "conflict",
        f"claim {event.claim_id!r} was already made with another statement, confidence, answer, "
        "question, domain or `critical`: the first stands, and a new claim needs a new id",
    )


def _could_read(claim: StoredClaim, share: Share, early: Sequence[Ruling], ctx: Context) -> bool:
    """An earlier claim on the question, even an abstention, shows its peer the outcome at once."""
    return share.size > 1 and any(
        UNDATED != each.time < claim.time and each.resolver_id != ctx.peer_id for each in early
    )


def _choose_testing(
    peer: Peer,
    ctx: Context,
    group_name: str | None,
    claim: StoredClaim,
    confidence: float,
    share: Share | None,
) -> None:
    group = None
    if group_name is not None:
        group = join_group(peer.book.groups, ctx, group_name, claim.opened)
    is_crowded = share is not None and share.size > ctx.policy.max_group_size
    claim.testing = choose_testing(confidence, share, group)
    if is_crowded and group is None and claim.testing == TEST_NEVER:
        claim.testing = TEST_IF_MIXED


def _deadline_of(ctx: Context, event: Claim) -> int:
    assert event.deadline is not None
    deadline = to_millis(event.deadline)
    if ctx.time != UNDATED and deadline > after(ctx.time, ctx.policy.max_deadline_seconds):
        days = ctx.policy.max_deadline_seconds / 86_400
        raise Refusal("limit", f"`deadline` is over {days:g} days away (max_deadline_seconds)")
    return deadline


def _join_question(
    peer: Peer, ctx: Context, question_id: str, claim_id: str
) -> tuple[Question, Share]:
    question = questions.load(ctx, question_id)
    share = questions.share_in(ctx, question_id, question)
    if share is None:
        share = Share()
    elif not share.size:
        peer.book.note_matched(ctx)
    elif share.size >= ctx.policy.max_claims_per_question:
        raise Refusal("limit", f"{share.size} claims on this question (max_claims_per_question)")
    share.claim_ids.append(claim_id)
    questions.save_share(ctx, question_id, question, share)
    return question, share
