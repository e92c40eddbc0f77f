"""Handing each entry to its rule: events about one peer, broadcasts, and ticks."""

from bluffwatch.schemas.events import (
    Acknowledge,
    Backfill,
    Claim,
    Declaration,
    DrawKey,
    Event,
    Forget,
    Key,
    NewVersion,
    Observation,
    Pardon,
    PolicyChange,
    Resolution,
    Retire,
    SearchAuthorisation,
    VoidWindow,
)
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.schemas.receipts import digest
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.safeguards import keep_safeguards
from bluffwatch.streams.base.stored_claim import CLAIM
from bluffwatch.streams.base.times import BEFORE_ALL, UNDATED, after, to_millis
from bluffwatch.streams.capability.declarations import recheck_card
from bluffwatch.streams.fold import acts, repair, repeats, timers
from bluffwatch.streams.fold.guards import GUARD_OF_EVENT
from bluffwatch.streams.fold.header import Header, Sweep
from bluffwatch.streams.fold.on_claim import take_claim
from bluffwatch.streams.fold.on_resolution import (
    forget_fleet_rulings,
    peers_on,
    resolve_claim,
    resolve_for_fleet,
    resolve_question,
    rule_on_share,
    ruling_of,
)
from bluffwatch.streams.fold.partition import forgetting
from bluffwatch.streams.fold.partition.roster import Roster
from bluffwatch.streams.fold.peer import Peer, come_back, take_lifecycle_event
from bluffwatch.streams.intake.keys import Keyrings, authenticate, register
from bluffwatch.streams.intake.ledger import REPLAY, LedgerRecord
from bluffwatch.streams.join import published

# A backfill whose publisher has gone quiet for this long is ended, to release its verdicts.
BACKFILL_SILENCE_SECONDS = 600
CONTROL_IDS_KEPT = 1000


def take_event(
    roster: Roster, peer: Peer, event: Event, assess: bool, vouched: bool
) -> bytes | None:
    """Apply any event that names this peer, once. Returns a claim's assessment. Raises Refusal.

    An event is `vouched` for if a server derived it, after checking its sender's token.
    """
    ctx, keyrings = roster.ctx, roster.keyrings
    if isinstance(event, Forget):
        _forget(roster, peer, event)
        return None
    signature = authenticate(keyrings, event, ctx.time) if keyrings and not vouched else None
    if signature is not None and len(peer.signatures) >= repeats.MAX_SIGNATURES:
        raise Refusal("limit", f"over {repeats.MAX_SIGNATURES:,} signed events in a day")
    signed_name = signature and repeats.signature_name(signature)
    if peer.forgotten:
        if repeats.is_repeat(ctx, signed_name):
            return None
        _make_room(roster, peer, event)
    name = repeats.free_name_of(ctx, event)
    shared_name = repeats.shared_name_of(event) if peer.has_shared_ids else None
    if repeats.is_repeat(ctx, name, signed_name, shared_name) or (
        event.from_file is not None and published.was_published(ctx, event)
    ):
        peer.book.repeats += 1
        return None
    assessment = None
    if not _is_outlived(peer, ctx, event):
        assessment = _dispatch(peer, ctx, event, keyrings, assess, signed=signature is not None)
        _note_act(roster, peer, event)
    if peer.forgotten:
        peer.forgotten = False
        ctx.dirty |= TIMERS
    if event.from_file is not None:
        published.note_published(ctx, event)
    if name:
        repeats.remember(peer.event_ids, repeats.EVENT_IDS, ctx, name, repeats.mark_of(event))
    if signed_name:
        repeats.remember(peer.signatures, repeats.SIGNATURES, ctx, signed_name)
    return assessment


def _is_outlived(peer: Peer, ctx: Context, event: Event) -> bool:
    """Whether a history's event comes too late to apply."""
    if peer.backfill_id is None:
        return False
    if isinstance(event, Acknowledge):
        # A history's alerts are raised afresh, so it may acknowledge one that is not firing.
        firing = [alert.alert_id for alert in peer.alerts.firing.values()]
        if ctx.time != peer.live and not (firing and event.alert_id in (None, *firing)):
            return True
    return isinstance(event, Acknowledge | NewVersion | Pardon | Retire) and ctx.time < peer.live


def _note_act(roster: Roster, peer: Peer, event: Event) -> None:
    if act := acts.act_of(event, roster.ctx.time):
        roster.cause = act if roster.ctx.dirty else None
        # These are about single claims, whose journal shows them.
        if not isinstance(event, SearchAuthorisation):
            acts.record(peer.turns, act)


def _make_room(roster: Roster, peer: Peer, event: Event) -> None:
    """For a peer that is new, or was forgotten."""
    if isinstance(event, Acknowledge | NewVersion | Pardon | Retire | VoidWindow):
        raise _unknown(peer)
    if roster.header.active >= roster.ctx.policy.max_peers:
        raise Refusal("limit", f"the partition has {roster.header.active} peers (max_peers)")
    if peer.erasing:
        forgetting.erase(peer, roster.ctx, steps=None)
        roster.ctx.dirty |= TIMERS


def _unknown(peer: Peer) -> Refusal:
    return Refusal("unknown_peer", f"no peer {peer.peer_id!r} is known")


def _forget(roster: Roster, peer: Peer, event: Forget) -> None:
    # The peer's own memory of ids goes with it, so the partition remembers this one.
    name = event.event_id and digest([peer.peer_id, event.event_id])
    if name in roster.header.control_ids:
        return
    if peer.forgotten:
        raise _unknown(peer)
    if peer.backfill_id is None or roster.ctx.time >= peer.live:
        forgetting.forget(peer, roster.ctx)
        roster.cause = acts.act_of(event, roster.ctx.time)
    _remember(roster.header, name)


def _remember(header: Header, control_id: str | None) -> None:
    if control_id is not None:
        header.control_ids.append(control_id)
        del header.control_ids[:-CONTROL_IDS_KEPT]


def note_domain(peer: Peer, domain: str, policy: Policy) -> None:
    """A peer is listed under a domain from its first claim there, scored or not."""
    if domain not in peer.domains and len(peer.domains) < policy.max_domains:
        peer.domains.append(domain)


def _dispatch(
    peer: Peer, ctx: Context, event: Event, keyrings: Keyrings, assess: bool, signed: bool
) -> bytes | None:
    if type(event) is Claim:
        assessment = take_claim(peer, ctx, event, CLAIM.key(peer.peer_id, event.claim_id), assess)
        if event.domain is not None:
            note_domain(peer, event.domain, ctx.policy)
        return assessment
    if type(event) is Resolution:
        time = ctx.time
        if event.from_file is not None and event.from_file.hindsight and event.at is not None:
            time = min(time, to_millis(event.at))
        ruling = ruling_of(event, time)
        if event.claim_id is not None:
            key = CLAIM.key(peer.peer_id, event.claim_id)
            resolve_claim(peer, ctx, event.claim_id, key, ruling)
        elif event.question_id is not None:
            resolve_question(peer, ctx, event.question_id, ruling)
    elif name := GUARD_OF_EVENT.get(type(event)):
        guard: Guard = getattr(peer, name)
        if peer.backfill_id is not None and guard.has_grace:
            timers.keep_grace_in_step(peer, ctx)
        ring = keyrings.get(peer.peer_id)
        guard.take(ctx, event, ring.cards if ring else {}, signed)
        if peer.retired_at is not None and isinstance(event, Declaration | Observation):
            come_back(peer, ctx)
    elif isinstance(event, NewVersion | Pardon | Retire):
        take_lifecycle_event(peer, ctx, event)
    elif isinstance(event, Acknowledge):
        peer.alerts.acknowledge(ctx, event, peer.findings(ctx.policy))
    elif isinstance(event, VoidWindow):
        _check_window(event)
        repair.void_outcomes(peer, ctx, repair.window_of(event))
    return None


def take_broadcast(roster: Roster, event: Event, time: int, backfill_id: str | None) -> None:
    """Apply an event that names no peer, which every partition gets. Raises Refusal."""
    header = roster.header
    event_id = getattr(event, "event_id", None)
    if event_id is not None and event_id in header.control_ids:
        return
    if isinstance(event, Resolution):
        _resolve_for_fleet(roster, event, time, backfill_id)
    elif isinstance(event, PolicyChange):
        _change_policy(roster, event, time, backfill_id)
    elif isinstance(event, Key):
        _register_key(roster, event, time, is_history=backfill_id is not None)
    elif isinstance(event, Backfill) and backfill_id is not None:
        _end_backfill(roster, backfill_id, time)
    elif isinstance(event, VoidWindow):
        _void_for_fleet(roster, event, time, backfill_id)
    elif isinstance(event, DrawKey) and header.draw_key is None and backfill_id is None:
        header.draw_key = roster.ctx.draw_key = event.key
    _remember(header, event_id)


def take_ticks(roster: Roster, record: LedgerRecord) -> None:
    header = roster.header
    for tick in record.ticks:
        source = f"{tick.topic}/{tick.partition}"
        header.watermarks[source] = max(tick.time, header.watermarks.get(source, BEFORE_ALL))
    roster.sweep_on()
    roster.erase_on()
    if len(header.watermarks) < record.inputs:
        return
    header.clock = max(header.clock, min(header.watermarks.values()))
    for backfill_id, heard in list(header.backfills.items()):
        if after(heard, BACKFILL_SILENCE_SECONDS) <= header.clock:
            _end_backfill(roster, backfill_id, BEFORE_ALL)
    roster.advance(header.clock)
    if header.fleet_rulings.due(header.policy.settled_seconds) <= header.clock:
        ctx = roster.enter_partition(header.clock, None)
        forget_fleet_rulings(header.fleet_rulings, ctx)


def _resolve_for_fleet(
    roster: Roster, event: Resolution, time: int, backfill_id: str | None
) -> None:
    header, question_id = roster.header, event.question_id
    assert question_id is not None
    authenticate(roster.keyrings, event, time)
    ctx = roster.enter_partition(time, backfill_id)
    ruling = ruling_of(event, time)
    touched: list[str] = []
    try:
        touched = resolve_for_fleet(header.fleet_rulings, ctx, question_id, ruling)
    except Refusal:
        # A ruling that does not stand may still put the claims in dispute.
        touched = peers_on(ctx, question_id)
        raise
    finally:
        for peer in roster.load(touched):
            roster.enter_for_entry(peer, time, backfill_id)
            if not peer.forgotten:
                rule_on_share(peer, ctx, question_id, ruling)
            roster.leave(peer)


def _change_policy(roster: Roster, event: PolicyChange, time: int, backfill_id: str | None) -> None:
    header, ctx = roster.header, roster.ctx
    old, set_at = header.policy, header.policy_time
    if set_at is not None and (event.initial or (backfill_id is not None and time < set_at)):
        return
    header.policy_time = time
    policy = keep_safeguards(old, event.policy, event.left_out)
    if policy == old:
        return
    # Until the sweep reaches them, peers stay listed as the old policy has them.
    roster.relist()
    header.policy = ctx.policy = policy
    ctx.policy_version = policy_version(ctx.policy)
    sweep = _sweep(ctx, time, event)
    sweep.old_policy = old
    roster.begin_sweep(sweep, at_once=backfill_id == REPLAY)
    roster.advance(header.clock)


def _void_for_fleet(roster: Roster, event: VoidWindow, time: int, backfill_id: str | None) -> None:
    _check_window(event)
    ctx = roster.enter_partition(time, backfill_id)
    repair.void_fleet_rulings(roster.header.fleet_rulings, ctx, event)
    sweep = _sweep(ctx, time, event)
    sweep.window = event
    roster.begin_sweep(sweep, at_once=backfill_id == REPLAY)


def _check_window(event: VoidWindow) -> None:
    if to_millis(event.start) >= to_millis(event.end):
        raise Refusal("invalid", "a window's `start` must be before its `end`")


def _sweep(ctx: Context, time: int, event: Event | None = None) -> Sweep:
    policy, cause = ctx.policy.for_team(None), acts.act_of(event, time)
    return Sweep(time=time, policy=policy, policy_version=ctx.policy_version, cause=cause)


def _register_key(roster: Roster, event: Key, time: int, is_history: bool) -> None:
    register(roster.keyrings, event, time, is_history)
    peer = roster.get(event.subject_id) if event.use == "card" else None
    ring = roster.keyrings.get(event.subject_id)
    if peer is not None and ring is not None and not peer.forgotten:
        roster.enter(peer, time, peer.clock)
        recheck_card(peer.capabilities, roster.ctx, ring.cards)
        roster.ctx.dirty |= peer.capabilities.kinds | TIMERS
        roster.cause = acts.act_of(event, time)
        roster.leave(peer)


def _end_backfill(roster: Roster, backfill_id: str, time: int) -> None:
    sweep = _sweep(roster.ctx, time)
    sweep.backfill_id, sweep.appended = backfill_id, roster.appended(backfill_id) or UNDATED
    roster.begin_sweep(sweep, at_once=backfill_id == REPLAY)
    roster.header.backfills.pop(backfill_id, None)
