"""Repair: taking out the outcomes of a window of time, so that the right ones can be sent."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from bluffwatch.schemas.events import VoidWindow
from bluffwatch.schemas.reports.reviews import ResolvedQuery
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.paged_list import PagedList
from bluffwatch.streams.base.stored_claim import AWAITED, CLAIM, Ruling, StoredClaim
from bluffwatch.streams.base.times import BEFORE_ALL, NEVER, to_millis
from bluffwatch.streams.fold import outcomes
from bluffwatch.streams.fold.on_resolution import FLEET_RULING_PAGE
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join import questions
from bluffwatch.streams.join.book import EARLY_PAGE


class Window(NamedTuple):
    start: int
    end: int
    resolver_id: str | None
    domain: str | None
    peer_id: str | None

    def holds(self, ruling: Ruling | None) -> bool:
        return (
            ruling is not None
            and not ruling.withdrawn
            and self.start <= ruling.came < self.end
            and self.resolver_id in (None, ruling.resolver_id)
        )


def window_of(asked: VoidWindow | ResolvedQuery) -> Window:
    start = BEFORE_ALL if asked.start is None else to_millis(asked.start)
    end = NEVER if asked.end is None else to_millis(asked.end)
    return Window(start, end, asked.resolver_id, asked.domain, asked.peer_id)


def claims_in(peer: Peer, ctx: Context, window: Window) -> Iterator[tuple[str, StoredClaim]]:
    """The claims whose ruling, or the judge's label beneath it, came in the window."""
    for claim_id, claim in peer.book.closed_claims(ctx, window.start):
        in_time = window.holds(claim.ruling) or window.holds(claim.overruled)
        if in_time and claim.is_decided and window.domain in (None, claim.domain):
            yield claim_id, claim


def void_outcomes(peer: Peer, ctx: Context, window: Window) -> list[bool | None]:
    """Void them, weigh the rest again at once, and return what they were."""
    voided = []
    for claim_id, claim in claims_in(peer, ctx, window):
        if window.holds(claim.overruled):
            outcomes.set_overruled(peer, ctx, claim, None)
        if claim.ruling is not None and window.holds(claim.ruling):
            voided.append(claim.ruling.outcome)
            outcomes.correct(peer, ctx, claim_id, claim, _withdrawn(claim.ruling))
        ctx.cells.put(CLAIM.key(peer.peer_id, claim_id), claim)
        if claim.question_id is not None:
            _void_on_question(ctx, claim.question_id, window)
    if window.domain is None and peer.book.unmatched:
        _void_early(peer, ctx, window)
    if voided:
        if peer.calibration.checks is not None:
            peer.calibration.checks.calm()
        outcomes.reconsider(peer, ctx)
    return voided


def void_fleet_rulings(kept: PagedList, ctx: Context, event: VoidWindow) -> None:
    """Void the resolutions for every peer, so that no later claim takes one up."""
    if event.peer_id is None and event.domain is None:
        window = window_of(event)
        for question_id in kept.newest_first(FLEET_RULING_PAGE, ctx):
            _void_on_question(ctx, question_id, window)


def _void_early(peer: Peer, ctx: Context, window: Window) -> None:
    """Void the resolutions that still wait for their claims."""
    for item in peer.book.early.newest_first(EARLY_PAGE, ctx):
        if type(item) is not str:
            _void_on_question(ctx, item[0], window)
            continue
        key = CLAIM.key(peer.peer_id, item)
        claim = ctx.cells.get(CLAIM, key)
        if claim and claim.page == AWAITED and claim.ruling and window.holds(claim.ruling):
            claim.ruling = _withdrawn(claim.ruling)
            ctx.cells.put(key, claim)


def _void_on_question(ctx: Context, question_id: str, window: Window) -> None:
    question = questions.load(ctx, question_id)
    share = questions.share_in(ctx, question_id, question)
    if share is not None and share.ruling is not None and window.holds(share.ruling):
        share.ruling = _withdrawn(share.ruling)
        questions.save_share(ctx, question_id, question, share)
    # A resolution for every peer still stands for the others when one peer's outcomes are voided.
    for place, ruling in enumerate(question.rulings if window.peer_id is None else ()):
        if window.holds(ruling):
            question.rulings[place] = _withdrawn(ruling)
            questions.save(ctx, question_id, question)


def _withdrawn(ruling: Ruling) -> Ruling:
    return structs.replace(ruling, outcome=None, answer=None, withdrawn=True)
