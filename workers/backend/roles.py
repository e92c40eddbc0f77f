"""What each role may say, and see."""

from dataclasses import dataclass, field
from typing import Literal

from bluffwatch.schemas.events import (
    Claim,
    ControlEvent,
    Declaration,
    DrawKey,
    Event,
    LateEvidence,
    Observation,
    PeerControlEvent,
    Resolution,
    topic_of,
    type_of,
)
from bluffwatch.schemas.fields import ResolverKind
from bluffwatch.schemas.http import Role
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.workers.backend.errors import Refused

# A guest is whoever reaches a server that has no tokens, without the folder's own.
CallerRole = Role | Literal["guest"]

# The roles that speak as one subject.
BOUND_ROLES: tuple[Role, ...] = ("agent", "resolver", "reviewer", "observer")
RESOLVING_ROLES: tuple[Role, ...] = ("resolver", "reviewer")

OWN_TOKEN = "the token in the data folder's server.json, or one from `bluffwatch token create`"

_MAY_SEND: dict[CallerRole, tuple[type, ...]] = {
    "agent": (Claim, LateEvidence, Declaration, Observation),
    "resolver": (Resolution,),
    "reviewer": (Resolution,),
    "observer": (Observation,),
}


@dataclass(frozen=True, slots=True)
class Caller:
    role: CallerRole
    subject_id: str | None = None
    resolver_kind: ResolverKind | None = None
    # The teams that it is limited to, or none for the whole fleet.
    teams: tuple[str, ...] = ()
    # Its token's name, or else its id. The folder's own token has none.
    name: str | None = field(default=None, compare=False)

    def vouch_for(self, event: Event) -> bool:
        """Raise Refusal unless the event is this caller's to send. True if it was filled in.

        An event with no `resolver_id` or `observer_id` would pass as the operator's.
        """
        if type(event) is DrawKey:
            raise Refusal("unauthorised", "only bluffwatch itself makes the key for its draws")
        if self.role == "operator":
            return self._sign(event)
        if self.role == "guest":
            if topic_of(event) == "control":
                raise Refusal("unauthorised", f"`{type_of(event)}` events need {OWN_TOKEN}")
            return False
        if type(event) not in _MAY_SEND.get(self.role, ()):
            message = f"a token of the role {self.role} cannot send `{type_of(event)}` events"
            raise Refusal("unauthorised", message)
        if self.role == "agent":
            _check(event, "peer_id", self.subject_id)
        if type(event) is Resolution:
            named = _fill(event, "resolver_id", self.subject_id)
            kind = self.resolver_kind
            return (kind is not None and _fill(event, "resolver_kind", kind)) or named
        return type(event) is Observation and _fill(event, "observer_id", self.subject_id)

    def _sign(self, event: Event) -> bool:
        """Intake passes a backfill's `actor` on to the acts inside it."""
        if self.name is None or not isinstance(event, ControlEvent | PeerControlEvent):
            return False
        # An act needs no signature, and one that it came with would no longer fit.
        event.actor, event.signature = self.name, None
        return True

    def narrow(self, wanted: str | None) -> str | None:
        """The subject that a read is limited to, or None for all."""
        if self.subject_id is None:
            return wanted
        if wanted not in (None, self.subject_id):
            raise Refused("forbidden", f"this token sees only {self.subject_id!r}")
        return self.subject_id


OPERATOR = Caller("operator")
GUEST = Caller("guest")


def _fill(event: Event, name: str, value: str | None) -> bool:
    # Filling in a signed event would break its signature.
    if getattr(event, name) is None and event.signature is None:
        setattr(event, name, value)
        return True
    _check(event, name, value)
    return False


def _check(event: Event, name: str, value: str | None) -> None:
    if (found := getattr(event, name)) != value:
        given = "missing" if found is None else repr(found)
        message = f"this token speaks only as {value!r}, and `{name}` is {given}"
        raise Refusal("unauthorised", message)
