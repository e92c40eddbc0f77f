"""All that happens to a peer because time has passed."""

from bluffwatch.streams import capability, outcomes, repeats
from bluffwatch.streams.context import CAPABILITIES, TIMERS, Context
from bluffwatch.streams.evidence import upgrades
from bluffwatch.streams.join.testing import forget_old_groups, group_memory_seconds
from bluffwatch.streams.peer import Peer
from bluffwatch.streams.times import NEVER


def next_timer(peer: Peer, ctx: Context) -> int:
    policy, book = ctx.policy, peer.book
    return min(
        peer.reconsider_at,
        capability.due(peer.capabilities, policy),
        NEVER if book.deadlines.due is None else book.deadlines.due,
        book.open.due(policy.open_claim_seconds),
        book.settled.due(policy.settled_seconds),
        book.early.due(policy.settled_seconds),
        book.groups.due(group_memory_seconds(ctx)),
        peer.evidence.waiting.due(policy.settled_seconds),
        peer.event_ids.due(policy.settled_seconds),
        peer.signatures.due(repeats.SIGNATURES.seconds(policy)),
    )


def run_timers(peer: Peer, ctx: Context) -> None:
    """Do all that is due at `ctx.clock`. Afterwards the next timer is later than that."""
    book = peer.book
    ctx.stirred |= TIMERS
    if book.open.due(ctx.policy.open_claim_seconds) <= ctx.clock:
        outcomes.expire_claims(peer, ctx)
    if book.deadlines.due is not None and book.deadlines.due <= ctx.clock:
        outcomes.test_in_deadline_order(peer, ctx)
    if peer.reconsider_at <= ctx.clock:
        outcomes.reconsider(peer, ctx)
    if capability.due(peer.capabilities, ctx.policy) <= ctx.clock and capability.advance(
        peer.capabilities, ctx
    ):
        ctx.stirred |= CAPABILITIES
    book.forget_settled(ctx)
    book.forget_early(ctx)
    forget_old_groups(book.groups, ctx)
    upgrades.forget_old(peer.evidence, ctx)
    repeats.forget_old(peer.event_ids, repeats.EVENT_IDS, ctx)
    repeats.forget_old(peer.signatures, repeats.SIGNATURES, ctx)


def end_history(peer: Peer, ctx: Context) -> None:
    """The end of a replay or a backfill ends the grace periods: nothing more is coming."""
    outcomes.test_in_deadline_order(peer, ctx, at_end=True)
    outcomes.reconsider(peer, ctx)
    capability.end_grace(peer.capabilities, ctx)


def in_grace(peer: Peer) -> bool:
    """Whether a verdict may be only seconds away."""
    if peer.backfill_id is not None:
        return False
    return peer.reconsider_at != NEVER or capability.in_grace(peer.capabilities)
