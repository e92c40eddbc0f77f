"""A resolution arrives: it finds its claims, or is kept until they come."""

from msgspec import UNSET

from bluffwatch.schemas.answers import answer_key
from bluffwatch.schemas.events import Resolution
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.paged_list import ListPage, PagedList
from bluffwatch.streams.base.stored_claim import AWAITED, CLAIM, Ruling, StoredClaim, supersede
from bluffwatch.streams.fold import outcomes
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join import questions
from bluffwatch.streams.join.questions import Share

FLEET_RULING_PAGE = CellKind("f", ListPage)


def ruling_of(event: Resolution, time: int) -> Ruling:
    outcome = event.outcome
    ruling = Ruling(
        None if outcome is UNSET else outcome,
        time,
        event.revision,
        event.resolver_id,
        event.resolver_kind,
        None,
        event.guest,
    )
    if event.answer is not None:
        ruling.answer = answer_key(event.answer)
    return ruling


def _note_if_judge(ruling: Ruling, policy: Policy) -> None:
    ruling.error = policy.judges.get(ruling.resolver_id or "")
    if ruling.error is None and ruling.kind == "model":
        ruling.error = policy.judge_error_rate


def resolve_claim(peer: Peer, ctx: Context, claim_id: str, key: str, ruling: Ruling) -> None:
    """`key` is the claim's cell. Raises Refusal."""
    if ruling.kind == "model" or ctx.policy.judges:
        _note_if_judge(ruling, ctx.policy)
    claim = ctx.cells.get(CLAIM, key)
    if claim is None:
        _check_room(peer, ctx)
        ctx.cells.put(key, StoredClaim(None, ctx.time, AWAITED, ruling=ruling))
        peer.book.note_early(ctx, claim_id)
        _check_not_too_late(peer, ruling)
    elif claim.page != AWAITED and outcomes.rule(peer, ctx, claim_id, claim, ruling):
        ctx.cells.put(key, claim)
    elif claim.page == AWAITED and (standing := supersede(claim.ruling, ruling, peer.peer_id)):
        claim.ruling = standing
        ctx.cells.put(key, claim)
    else:
        peer.book.repeats += 1


def resolve_question(peer: Peer, ctx: Context, question_id: str, ruling: Ruling) -> None:
    """Resolve one peer's claims on a question, those to come included. Raises Refusal."""
    _note_if_judge(ruling, ctx.policy)
    question = questions.load(ctx, question_id)
    share = questions.share_in(ctx, question_id, question)
    if share is None:
        _check_room(peer, ctx)
        questions.save_share(ctx, question_id, question, Share(ruling=ruling))
        peer.book.note_early(ctx, [question_id])
        _check_not_too_late(peer, ruling)
        return
    try:
        standing = supersede(share.ruling, ruling, peer.peer_id)
        if standing is None:
            peer.book.repeats += 1
        else:
            share.ruling = standing
            questions.save_share(ctx, question_id, question, share)
    finally:
        # A ruling that does not stand may still put the claims in dispute.
        rule_on_share(peer, ctx, question_id, ruling)


def rule_on_share(peer: Peer, ctx: Context, question_id: str, ruling: Ruling) -> None:
    share = questions.share_in(ctx, question_id, questions.load(ctx, question_id))
    if share is None:
        return
    # Settling one claim can make the book forget an older one.
    for claim_id in list(questions.claim_ids(ctx, question_id, peer.peer_id, share)):
        key = CLAIM.key(peer.peer_id, claim_id)
        claim = ctx.cells.get(CLAIM, key)
        if claim is not None and outcomes.rule(peer, ctx, claim_id, claim, ruling, accepted=True):
            ctx.cells.put(key, claim)


def resolve_for_fleet(kept: PagedList, ctx: Context, question_id: str, ruling: Ruling) -> list[str]:
    """Keep a resolution for everyone, and return the peers that it touches. Raises Refusal.

    `ctx` is the partition's own, with no peer.
    """
    _note_if_judge(ruling, ctx.policy)
    question = questions.load(ctx, question_id)
    is_first = not question.rulings
    is_known = question.rulings or question.shares or question.spilled
    is_too_late = ruling.revision and kept.first_page and not is_known
    if not questions.rule_for_fleet(question, ruling):
        # A repeat restores the outcomes that were voided for single peers.
        return _peers_with_voided_claims(ctx, question_id)
    questions.save(ctx, question_id, question)
    if is_first and kept.append(FLEET_RULING_PAGE, ctx, question_id):
        forget_fleet_rulings(kept, ctx)
    if is_too_late:
        raise _too_late("question")
    return peers_on(ctx, question_id)


def peers_on(ctx: Context, question_id: str) -> list[str]:
    return list(questions.shares_on(ctx, question_id))


def _peers_with_voided_claims(ctx: Context, question_id: str) -> list[str]:
    def is_voided(peer_id: str, claim_id: str) -> bool:
        claim = ctx.cells.get(CLAIM, CLAIM.key(peer_id, claim_id))
        return claim is not None and claim.ruling is not None and claim.ruling.withdrawn

    return [
        peer_id
        for peer_id, share in questions.shares_on(ctx, question_id).items()
        if any(
            is_voided(peer_id, each)
            for each in questions.claim_ids(ctx, question_id, peer_id, share)
        )
    ]


def forget_fleet_rulings(kept: PagedList, ctx: Context) -> None:
    policy = ctx.policy
    old = kept.trim(FLEET_RULING_PAGE, ctx, policy.max_early_resolutions, policy.settled_seconds)
    if old and not kept.next_page:
        # So that `first_page` always tells whether anything has been forgotten.
        kept.first_page = kept.next_page = 1
    ctx.cells.prefetch(map(questions.question_key, old))
    for question_id in old:
        question = questions.load(ctx, question_id)
        question.rulings.clear()
        questions.save(ctx, question_id, question)


def _check_room(peer: Peer, ctx: Context) -> None:
    if peer.book.unmatched >= ctx.policy.max_early_resolutions:
        count = peer.book.unmatched
        raise Refusal("limit", f"{count} resolutions await their claims (max_early_resolutions)")


def _check_not_too_late(peer: Peer, ruling: Ruling) -> None:
    if ruling.revision and peer.book.has_forgotten:
        raise _too_late("claim")


def _too_late(what: str) -> Refusal:
    """A correction cannot tell a forgotten claim from one still to come, so it is also kept."""
    return Refusal(
        "unknown_claim",
        f"nothing was corrected: this {what} is not known. A settled one is forgotten after "
        "`settled_seconds`, or beyond `settled_claims_kept`. One that is still to come will get "
        "this outcome",
    )
