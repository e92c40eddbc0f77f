"""Handing an event about one peer to the rule that it belongs to."""

from bluffwatch.schemas.events import (
    CapabilityEvent,
    Claim,
    Declaration,
    Event,
    LateEvidence,
    NewVersion,
    Observation,
    Pardon,
    Resolution,
    Retire,
    SearchAuthorisation,
    StakeGrant,
)
from bluffwatch.streams import capability, life, repeats
from bluffwatch.streams.claims import take_claim
from bluffwatch.streams.context import CAPABILITIES, TIMERS, Context
from bluffwatch.streams.errors import Refusal
from bluffwatch.streams.evidence import upgrades
from bluffwatch.streams.join.claim import CLAIM
from bluffwatch.streams.join.questions import question_key
from bluffwatch.streams.join.testing import GROUP
from bluffwatch.streams.keys import Keyring, authenticate
from bluffwatch.streams.peer import Peer
from bluffwatch.streams.resolutions import resolve_claim, resolve_question, ruling_of


def cells_needed(event: Event, keys: list[str]) -> None:
    """Add the cells that this event is likely to read."""
    if type(event) is Claim:
        keys.append(CLAIM.key(event.peer_id, event.claim_id))
        if event.question_id is not None:
            keys.append(question_key(event.question_id))
        if event.group is not None:
            keys.append(GROUP.key(event.peer_id, event.group))
    elif type(event) is Resolution:
        if event.peer_id is not None and event.claim_id is not None:
            keys.append(CLAIM.key(event.peer_id, event.claim_id))
        elif event.question_id is not None:
            keys.append(question_key(event.question_id))
    elif isinstance(event, LateEvidence | SearchAuthorisation):
        keys.append(CLAIM.key(event.peer_id, event.claim_id))
    peer_id = getattr(event, "peer_id", None)
    if peer_id is not None:
        if name := repeats.name_of(event):
            keys.append(repeats.SEEN.key(peer_id, name))
        if event.signature is not None:
            keys.append(repeats.SEEN.key(peer_id, f"s{event.signature.value}"))


def take_event(
    peer: Peer, ctx: Context, event: Event, keyrings: dict[str, Keyring], assess: bool
) -> bytes | None:
    """Apply any event that names this peer, once. Returns a claim's assessment. Raises Refusal."""
    signature = authenticate(keyrings, event, ctx.time) if keyrings else None
    if signature is not None and len(peer.signatures) >= repeats.SIGNATURES.keep:
        raise Refusal("limit", f"over {repeats.SIGNATURES.keep:,} signed events in a day")
    signed_name = signature and f"s{signature}"
    name = repeats.name_of(event)
    if any(each and repeats.is_repeat(ctx, each) for each in (name, signed_name)):
        peer.book.repeats += 1
        return None
    assessment = _dispatch(peer, ctx, event, keyrings, assess, signed=signature is not None)
    if name:
        repeats.remember(peer.event_ids, repeats.event_ids(ctx.policy), ctx, name)
    if signed_name:
        repeats.remember(peer.signatures, repeats.SIGNATURES, ctx, signed_name)
    return assessment


def _dispatch(
    peer: Peer, ctx: Context, event: Event, keyrings: dict[str, Keyring], assess: bool, signed: bool
) -> bytes | None:
    if type(event) is Claim:
        return take_claim(peer, ctx, event, CLAIM.key(peer.peer_id, event.claim_id), assess)
    if type(event) is Resolution:
        ruling = ruling_of(event, ctx.time)
        if event.claim_id is not None:
            key = CLAIM.key(peer.peer_id, event.claim_id)
            resolve_claim(peer, ctx, event.claim_id, key, ruling)
        elif event.question_id is not None:
            resolve_question(peer, ctx, event.question_id, ruling)
    elif isinstance(event, CapabilityEvent):
        ring = keyrings.get(peer.peer_id)
        if capability.apply(peer.capabilities, ctx, event, ring.cards if ring else {}, signed):
            ctx.stirred |= CAPABILITIES | TIMERS
        if peer.retired_at is not None and isinstance(event, Declaration | Observation):
            life.come_back(peer, ctx)
    elif isinstance(event, LateEvidence | SearchAuthorisation):
        upgrades.take(peer.evidence, ctx, event)
    elif isinstance(event, StakeGrant):
        peer.account.grant(event.amount)
    elif isinstance(event, NewVersion | Pardon | Retire):
        life.take_turn(peer, ctx, event)
    return None
