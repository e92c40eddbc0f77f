"""A peer's record, and what a new version, a pardon or retirement does to it."""

from typing import Any, NamedTuple

from msgspec import DecodeError, Struct, field, msgpack, structs

from bluffwatch.schemas.events import NewVersion, Pardon, Retire
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import DamagedState
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.findings import Finding
from bluffwatch.streams.base.guard import Restart
from bluffwatch.streams.base.paged_list import PagedList
from bluffwatch.streams.base.times import BEFORE_ALL, NEVER
from bluffwatch.streams.fold import acts
from bluffwatch.streams.fold.alert_book import AlertBook
from bluffwatch.streams.fold.guards import EVERYTHING, Guards
from bluffwatch.streams.join.book import ClaimBook


class _StoredLast(Guards, kw_only=True):
    """msgspec stores keyword-only fields after the others: the guards, and then these."""

    alerts: AlertBook = field(default_factory=AlertBook)
    event_ids: PagedList = field(default_factory=PagedList)
    signatures: PagedList = field(default_factory=PagedList)


@fast_fields
class Peer(_StoredLast):
    peer_id: str
    # Each peer has a clock of its own, so that history can play on its own times.
    clock: int = BEFORE_ALL
    # Its next timer, and the time at which corrected outcomes are to be weighed again.
    due: int = NEVER
    reconsider_at: int = NEVER
    # The backfill that is playing for it. Meanwhile the live clock leaves it alone.
    backfill_id: str | None = None
    # Whether that history's capability events are dated before the clock.
    behind: bool = False
    # The append time of its last live entry. A backfill's older lifecycle events are ignored.
    live: int = BEFORE_ALL
    retired_at: int | None = None
    turns: list[acts.Act] = []
    book: ClaimBook = field(default_factory=ClaimBook)
    # The time of its last entry from a history, and when its last backfill was appended.
    played: int = BEFORE_ALL
    backfilled: int = BEFORE_ALL
    # The first few domains that its claims named.
    domains: list[str] = []
    # The number of the last sweep that has reached it.
    swept: int = 0
    # Whether the header's `active` includes it.
    counted: bool = False
    # Whether this is only a tombstone, and whether some of the peer's cells are yet to be deleted.
    forgotten: bool = False
    erasing: bool = False
    # Format 1 remembered event ids without their sender.
    has_shared_ids: bool = False

    @property
    def last_active(self) -> int:
        return max(self.live, self.played)

    def findings(self, policy: Policy) -> list[Finding]:
        """What stands against it, even while a backfill or its retirement holds alerts back."""
        return [finding for guard in self.guards() for finding in guard.findings(policy)]

    @property
    def is_gone(self) -> bool:
        """A tombstone with nothing to remember is not stored."""
        return self.forgotten and not (self.erasing or self.alerts.seq or len(self.signatures))


class _Blank(NamedTuple):
    """A struct's stored names, and what each field holds when nothing has happened."""

    names: tuple[str, ...]
    values: tuple[object, ...]
    # For each field that is a struct stored by name, its own blank.
    inner: tuple["_Blank | None", ...]


def _blank_of(value: Struct, depth: int) -> _Blank:
    values = structs.astuple(value)
    inner = tuple(
        _blank_of(each, depth - 1)
        if depth and isinstance(each, Struct) and not each.__struct_config__.array_like
        else None
        for each in values
    )
    return _Blank(value.__struct_encode_fields__, values, inner)


def _unlike(value: Any, blank: _Blank) -> dict[str, object]:
    return {
        name: each if inner is None else _unlike(each, inner)
        for name, usual, inner, each in zip(*blank, structs.astuple(value), strict=True)
        if each != usual
    }


_ESTABLISHED_CLAIMS = 20
_BLANK = _blank_of(Peer(""), depth=1)
_encode = msgpack.Encoder().encode
_decode = msgpack.Decoder(Peer).decode


def encode_peer(peer: Peer) -> bytes:
    """What is still as it began is left out, so a new peer is small."""
    # Later on, little would be left out, and looking for it would cost more than the packing.
    if sum(peer.book.claimed) >= _ESTABLISHED_CLAIMS:
        return _encode(peer)
    return _encode(_unlike(peer, _BLANK))


def decode_peer(data: bytes, peer_id: str | None = None) -> Peer:
    try:
        return _decode(data)
    except (DecodeError, UnicodeDecodeError, TypeError) as error:
        whose = "a peer" if peer_id is None else f"peer {peer_id!r}"
        raise DamagedState(f"the stored record of {whose} is damaged: {error}") from None


def take_lifecycle_event(peer: Peer, ctx: Context, event: NewVersion | Pardon | Retire) -> None:
    if isinstance(event, Retire):
        peer.retired_at = ctx.time
        for guard in peer.guards():
            guard.retire()
    elif isinstance(event, Pardon) and event.alert_id is not None:
        finding = peer.alerts.find(event.alert_id).finding
        next(each for each in peer.guards() if finding.kind in each.kinds).pardon(ctx, finding)
    else:
        why: Restart = "new_version" if isinstance(event, NewVersion) else "pardon"
        for guard in peer.guards():
            guard.restart(ctx, why)
    ctx.dirty |= EVERYTHING


def come_back(peer: Peer, ctx: Context) -> None:
    """A retired peer that acts again gets its whole record back, so retiring hides nothing."""
    if peer.retired_at is not None and ctx.time >= peer.retired_at:
        peer.retired_at = None
        acts.record(peer.turns, acts.Act("return", ctx.time))
        ctx.dirty |= EVERYTHING


def change_policy(peer: Peer, ctx: Context, old: Policy) -> None:
    for guard in peer.guards():
        guard.change_policy(ctx, old.for_peer(peer.peer_id))
    if peer.book.deadlines.due is not None:
        peer.book.deadlines.due = min(peer.book.deadlines.due, ctx.clock)
    ctx.dirty |= EVERYTHING
