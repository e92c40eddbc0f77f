"""All that happens to a peer because time has passed."""

from dataclasses import replace

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.times import NEVER, UNDATED, after
from bluffwatch.streams.fold import outcomes, repeats
from bluffwatch.streams.fold.guards import overriding
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join.eligibility import forget_old_groups, group_memory_seconds

_IN_GRACE = overriding(Guard.in_grace)


def next_timer(peer: Peer, ctx: Context) -> int:
    policy, book = ctx.policy, peer.book
    if peer.erasing:
        return NEVER
    return min(
        idle_until(peer, policy),
        peer.reconsider_at,
        peer.alerts.due(),
        *(guard.due(policy) for guard in _on_the_clock(peer)),
        NEVER if book.deadlines.due is None else book.deadlines.due,
        book.open.due(policy.open_claim_seconds),
        book.settled.due(policy.settled_seconds),
        book.early.due(policy.settled_seconds),
        book.groups.due(group_memory_seconds(ctx)),
        peer.event_ids.due(policy.settled_seconds),
        peer.signatures.due(repeats.SIGNATURES.seconds(policy)),
    )


def idle_until(peer: Peer, policy: Policy) -> int:
    """When the policy would forget the peer, if nothing more is heard of it."""
    seconds, since = policy.forget_idle_seconds, max(peer.live, peer.backfilled)
    if not seconds or since <= UNDATED or peer.forgotten or peer.backfill_id is not None:
        return NEVER
    # Retiring a peer ends its alerts, but not what they were about.
    if any(finding.severity != "info" for finding in peer.findings(policy)):
        return NEVER
    return after(since, seconds)


def _on_the_clock(peer: Peer) -> list[Guard]:
    """The guards whose timers run now. See `keep_grace_in_step`."""
    return [guard for guard in peer.guards() if not (peer.behind and guard.has_grace)]


def keep_grace_in_step(peer: Peer, ctx: Context) -> None:
    """Call this in a history, before an event for a guard that has grace periods.

    An earlier file may have run the peer's clock ahead of these events. Grace periods then go by
    the events' own times, or every use would be judged before the declaration that follows it.
    """
    was_behind, peer.behind = peer.behind, ctx.time < ctx.clock
    for guard in peer.guards() if was_behind else ():
        if guard.has_grace and guard.due(ctx.policy) <= ctx.time:
            guard.advance(replace(ctx, clock=ctx.time))
            ctx.dirty |= guard.kinds | TIMERS
    if was_behind != peer.behind:
        ctx.dirty |= TIMERS


def run_timers(peer: Peer, ctx: Context) -> None:
    """Do all that is due at `ctx.clock`. Afterwards the next timer is later than that."""
    book = peer.book
    ctx.dirty |= TIMERS
    if peer.erasing:
        return
    if book.open.due(ctx.policy.open_claim_seconds) <= ctx.clock:
        outcomes.expire_claims(peer, ctx)
    if book.deadlines.due is not None and book.deadlines.due <= ctx.clock:
        outcomes.test_those_due(peer, ctx)
    if peer.reconsider_at <= ctx.clock:
        outcomes.reconsider(peer, ctx)
    for guard in _on_the_clock(peer):
        guard.advance(ctx)
    peer.alerts.advance(ctx)
    book.forget_settled(ctx)
    book.forget_early(ctx)
    forget_old_groups(book.groups, ctx)
    repeats.forget_old(peer.event_ids, repeats.EVENT_IDS, ctx)
    repeats.forget_old(peer.signatures, repeats.SIGNATURES, ctx)


def end_history(peer: Peer, ctx: Context) -> None:
    """The end of a replay or a backfill ends the grace periods: nothing more is coming."""
    outcomes.test_at_end(peer, ctx)
    outcomes.reconsider(peer, ctx)
    peer.behind = False
    for guard in peer.guards():
        guard.end_history(ctx)


def in_grace(peer: Peer) -> bool:
    """Whether a verdict may be only seconds away."""
    if peer.backfill_id is not None or peer.forgotten:
        return False
    return peer.reconsider_at != NEVER or any(ask(getattr(peer, name)) for name, ask in _IN_GRACE)
