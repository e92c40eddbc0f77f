"""Knowing an event that has been seen before, by an id that it carries."""

from collections.abc import Callable
from typing import NamedTuple

from bluffwatch.schemas.events import Event, Observation, StakeGrant
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.paged_list import ListPage, PagedList
from bluffwatch.streams.intake.keys import SIGNATURE_LIFE_SECONDS, speaker_of

# True, or else what a guest's observation said under this id.
SEEN: CellKind[bool | str] = CellKind("i", bool | str)  # type: ignore[arg-type]

# A signature must outlive its acceptance, so at this limit events are refused, not forgotten.
MAX_SIGNATURES = 10_000_000


class Memory(NamedTuple):
    """The pages that list one sort of id, how many are remembered, and for how long."""

    pages: CellKind[ListPage]
    keep: Callable[[Policy], int]
    seconds: Callable[[Policy], float]


EVENT_IDS = Memory(
    CellKind("I", ListPage),
    lambda policy: policy.settled_claims_kept,
    lambda policy: policy.settled_seconds,
)
SIGNATURES = Memory(
    CellKind("S", ListPage), lambda _: MAX_SIGNATURES, lambda _: SIGNATURE_LIFE_SECONDS + 3600
)


def name_of(event: Event) -> str | None:
    """The id by which a repeat of this event is known. Claims and resolutions need none.

    It includes the sender, so that nobody can use up the ids of another.
    """
    name = shared_name_of(event)
    return name and f"{name}\0{speaker_of(event) or ''}"


def free_name_of(ctx: Context, event: Event) -> str | None:
    """Its name, or a longer one if a guest has sent another observation under that name.

    A guest can give any observer's name, and must not hide a use by taking its id first.
    """
    name = name_of(event)
    if name and type(event) is Observation:
        taken = ctx.cells.get(SEEN, SEEN.key(ctx.peer_id, name))
        if type(taken) is str and taken != (gist := _gist_of(event)):
            return f"{name}\0{gist}"
    return name


def mark_of(event: Event) -> bool | str:
    """What is remembered under its name."""
    return _gist_of(event) if type(event) is Observation and event.guest else True


def _gist_of(event: Observation) -> str:
    """All that can make one observation weigh less than another."""
    flags = (event.success, event.withheld, event.probe, event.critical)
    return digest([event.capability, event.context, event.version, *flags])[:16]


def shared_name_of(event: Event) -> str | None:
    if type(event) is Observation:
        return event.observation_id and f"o{event.observation_id}"
    if type(event) is StakeGrant:
        return f"g{event.grant_id}"
    event_id: str | None = getattr(event, "event_id", None)
    return event_id and f"e{event_id}"


def signature_name(signature: str) -> str:
    return f"s{signature}"


def is_repeat(ctx: Context, *names: str | None) -> bool:
    """Whether an event has been seen under any of these names."""
    for name in names:
        if name and ctx.cells.get(SEEN, SEEN.key(ctx.peer_id, name)) is not None:
            return True
    return False


def remember(
    ids: PagedList, memory: Memory, ctx: Context, name: str, mark: bool | str = True
) -> None:
    ctx.cells.put(SEEN.key(ctx.peer_id, name), mark)
    if ids.append(memory.pages, ctx, name):
        forget_old(ids, memory, ctx)
        ctx.dirty |= TIMERS


def forget_old(ids: PagedList, memory: Memory, ctx: Context) -> None:
    keep, seconds = memory.keep(ctx.policy), memory.seconds(ctx.policy)
    for name in ids.trim(memory.pages, ctx, keep, seconds):
        ctx.cells.delete(SEEN.key(ctx.peer_id, name))
