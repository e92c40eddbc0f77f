"""Bringing state of format 1 up to date, in steps that may each be stored."""

from collections.abc import Iterable, Iterator

from bluffwatch.streams.base.context import TIMERS
from bluffwatch.streams.fold import outcomes
from bluffwatch.streams.fold.header import EPOCH, STATE_FORMAT
from bluffwatch.streams.fold.partition.roster import Roster

_PEERS_AT_ONCE = 1000


def migrate(roster: Roster, peer_ids: Iterable[str]) -> Iterator[None]:
    """It publishes nothing, so standing alerts stay as they are until their guard next speaks."""
    header, ctx = roster.header, roster.ctx
    if header.format < STATE_FORMAT:
        header.format, header.epoch, header.migrated_to = STATE_FORMAT, EPOCH, ""
        for subject, ring in header.old_keyrings.items():
            roster.keyrings.put(subject, ring)
        header.old_keyrings = {}
    assert header.migrated_to is not None
    waiting = sorted({each for each in peer_ids if each > header.migrated_to})
    for start in range(0, len(waiting), _PEERS_AT_ONCE):
        for peer in roster.load(waiting[start : start + _PEERS_AT_ONCE]):
            roster.enter_as_it_stands(peer)
            peer.has_shared_ids = len(peer.event_ids) > 0
            if peer.live < 0:
                peer.played = peer.clock
            outcomes.migrate(peer, ctx)
            for guard in peer.guards():
                guard.migrate(ctx)
            if peer.alerts.firing:
                peer.alerts.regrade(peer.findings(ctx.policy))
            ctx.dirty = TIMERS
            roster.review(peer)
            header.migrated_to = peer.peer_id
        yield
    header.migrated_to = None
    yield
