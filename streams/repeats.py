"""Knowing an event that has been seen before, by an id that it carries."""

from typing import NamedTuple

from bluffwatch.schemas.events import Event, Observation, StakeGrant
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.cells import CellKind
from bluffwatch.streams.context import TIMERS, Context
from bluffwatch.streams.keys import SIGNATURE_LIFE_SECONDS
from bluffwatch.streams.trail import Page, Trail

SEEN = CellKind("i", bool)


class Memory(NamedTuple):
    """How many ids of one sort are remembered, for how long, and in which pages."""

    pages: CellKind[Page]
    keep: int
    seconds: float


_EVENT_ID_PAGE = CellKind("I", Page)

# A signature must outlive its acceptance, so at the limit events are refused, not forgotten.
SIGNATURES = Memory(CellKind("S", Page), 10_000_000, SIGNATURE_LIFE_SECONDS + 3600)


def event_ids(policy: Policy) -> Memory:
    return Memory(_EVENT_ID_PAGE, policy.settled_claims_kept, policy.settled_seconds)


def name_of(event: Event) -> str | None:
    """The id by which a repeat of this event is known. Claims and resolutions need none."""
    if type(event) is Observation:
        return event.observation_id and f"o{event.observation_id}"
    if type(event) is StakeGrant:
        return f"g{event.grant_id}"
    event_id: str | None = getattr(event, "event_id", None)
    return event_id and f"e{event_id}"


def is_repeat(ctx: Context, name: str) -> bool:
    return ctx.cells.get(SEEN, SEEN.key(ctx.peer_id, name)) is not None


def remember(trail: Trail, memory: Memory, ctx: Context, name: str) -> None:
    ctx.cells.put(SEEN.key(ctx.peer_id, name), True)
    if trail.append(memory.pages, ctx, name):
        forget_old(trail, memory, ctx)
        ctx.stirred |= TIMERS


def forget_old(trail: Trail, memory: Memory, ctx: Context) -> None:
    for name in trail.trim(memory.pages, ctx, memory.keep, memory.seconds):
        ctx.cells.delete(SEEN.key(ctx.peer_id, name))
