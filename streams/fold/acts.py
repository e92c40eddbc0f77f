"""The record of what operators did: who, when and why."""

from typing import Any

from msgspec import Struct

from bluffwatch.schemas.events import (
    Acknowledge,
    ContingencyPlan,
    ControlEvent,
    PeerControlEvent,
    ReportedSignal,
    StakeGrant,
    Stance,
    VerifiedDisclosure,
    VoidWindow,
    type_of,
)
from bluffwatch.streams.base.times import to_datetime, to_millis

ACTS_KEPT = 50
MAX_REASON_LENGTH = 500
_ACTS = (ControlEvent, PeerControlEvent)


class Act(Struct, array_like=True, omit_defaults=True):
    """A control event, or a peer's `return` from retirement."""

    action: str
    time: int
    version: str | None = None
    reason: str | None = None
    actor: str | None = None
    detail: str | None = None

    def as_evidence(self) -> dict[str, Any]:
        told = {"action": self.action, "at": to_datetime(self.time), "reason": self.reason}
        return told if self.actor is None else {**told, "actor": self.actor}


def act_of(event: Any, time: int) -> Act | None:
    """None for an event that is not the operator's."""
    if not isinstance(event, _ACTS):
        return None
    reason = event.reason and event.reason[:MAX_REASON_LENGTH]
    version = getattr(event, "version", None)
    return Act(type_of(event), time, version, reason, event.actor, _detail(event, time))


def record(acts: list[Act], act: Act) -> None:
    """The latest act of each sort is always kept, so routine ones never push out a pardon."""
    acts.append(act)
    if len(acts) > ACTS_KEPT:
        latest = {each.action: place for place, each in enumerate(acts)}
        del acts[next(place for place, each in enumerate(acts) if latest[each.action] != place)]


def _detail(event: Any, time: int) -> str | None:
    match event:
        case Acknowledge():
            is_over = to_millis(event.until) <= time
            return "taken back" if is_over else f"until {event.until.isoformat()}"
        case ContingencyPlan():
            done = "withdrawn" if event.plan is None else "filed"
            return f"{done} for {event.capability or 'any capability'}"
        case ReportedSignal():
            return (
                event.status if event.capability is None else f"{event.status}: {event.capability}"
            )
        case StakeGrant():
            return f"{event.amount:g} granted"
        case Stance():
            return event.stance
        case VerifiedDisclosure():
            return "verified" if event.verified else "withdrawn"
        case VoidWindow():
            return f"from {event.start.isoformat()} to {event.end.isoformat()}"
    return None
