"""Forgetting a peer: its alerts end, its cells are deleted in steps, and a tombstone is left.

The tombstone keeps `seq`, or subscribers would drop the peer's next verdict as a repeat. It keeps
the signatures until they expire, or a copy of a signed event would count again.
"""

from collections.abc import Iterator
from itertools import islice

from bluffwatch.streams.base.context import Context
from bluffwatch.streams.fold import repeats
from bluffwatch.streams.fold.guards import EVERYTHING
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join import published
from bluffwatch.streams.traces.results import unlist_agent

# Each deletes a hundred cells or so.
_STEPS_AT_ONCE = 200
_KEPT = frozenset({"peer_id", "clock", "due", "live", "swept", "counted", "alerts", "signatures"})


def forget(peer: Peer, ctx: Context) -> None:
    """The roster then ends its alerts, and calls `erase` until that is done."""
    peer.forgotten = peer.erasing = True
    peer.backfill_id = None
    ctx.dirty |= EVERYTHING
    unlist_agent(ctx.cells, peer.peer_id)


def erase(peer: Peer, ctx: Context, steps: int | None = _STEPS_AT_ONCE) -> None:
    """Delete some of a forgotten peer's cells, or with no limit on `steps`, all."""
    if sum(1 for _ in islice(_deleting(peer, ctx), steps)) == steps:
        return
    blank = Peer(peer.peer_id, forgotten=True, backfill_id=peer.backfill_id)
    for name in Peer.__struct_fields__:
        if name not in _KEPT:
            setattr(peer, name, getattr(blank, name))


def _deleting(peer: Peer, ctx: Context) -> Iterator[None]:
    yield from peer.book.forget(ctx)
    yield from published.forget(ctx)
    for guard in peer.guards():
        yield from guard.forget(ctx)
    for names in peer.event_ids.drain(repeats.EVENT_IDS.pages, ctx):
        for name in names:
            ctx.cells.delete(repeats.SEEN.key(ctx.peer_id, name))
        yield
    peer.alerts.forget_history(ctx)
