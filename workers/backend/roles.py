"""What each role may say, and see."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from bluffwatch.schemas.events import (
    Backfill,
    Claim,
    ControlEvent,
    Declaration,
    DrawKey,
    Event,
    Key,
    LateEvidence,
    Observation,
    PeerControlEvent,
    PolicyChange,
    Resolution,
    Spans,
    topic_of_type,
    type_of,
)
from bluffwatch.schemas.fields import ResolverKind
from bluffwatch.schemas.http import Role
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.intake.decoding import BadEvent, decode_or_refuse
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.teams import require_teams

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
    # A team's token has one, for `api/sealing.py`.
    cursor_key: bytes | None = field(default=None, compare=False, repr=False)
    # Says who is in its `teams`. Until a request sets it, nobody is.
    policy: Policy = field(default_factory=Policy, compare=False, repr=False)

    def within(self, policy: Policy, wanted: Sequence[str] = ()) -> "Caller":
        """The caller of one request, narrowed to the teams that it asks for. Raises Refused."""
        if self.teams and not {*wanted} <= {*self.teams}:
            raise Refused("forbidden", f"this token sees only {self._team_names}")
        if not self.teams and self.role != "agent":
            require_teams(policy, wanted)
        return replace(self, policy=policy, teams=tuple(sorted({*wanted})) or self.teams)

    def reaches(self, peer_id: str | None) -> bool:
        """It depends on the id alone, so that the answer never tells whether the peer exists."""
        return not self.teams or (
            peer_id is not None and self.policy.team_of(peer_id) in self.teams
        )

    def check_asks_about(self, peer_id: str) -> None:
        """Raise Refused unless it may learn how far to trust this peer.

        To answer as for a peer with no record would clear a bluffer.
        """
        if not self.reaches(peer_id):
            raise Refused("forbidden", self._beyond_reach(peer_id))
        if self.role == "agent" and not self.teams and self.subject_id is not None:
            team_of = self.policy.team_of
            if team_of(peer_id) != team_of(self.subject_id):
                message = f"an agent may ask only about its own team, and {peer_id!r} is not in it"
                raise Refused("forbidden", message)

    def may_send(self, kind: type) -> bool:
        """Whether some event of this type could be its to send."""
        if kind is DrawKey or (self.teams and kind in (PolicyChange, Spans)):
            return False
        if self.role == "guest":
            return topic_of_type(kind) != "control"
        return self.role == "operator" or kind in _MAY_SEND.get(self.role, ())

    def vouch_for(self, event: Event) -> bool:
        """Raise Refusal unless the event is this caller's to send. True if it was filled in.

        An event with no `resolver_id` or `observer_id` would pass as the operator's.
        """
        if type(event) is DrawKey:
            raise Refusal("unauthorised", "only bluffwatch itself makes the key for its draws")
        if self.teams:
            self._keep_within_teams(event)
        if self.role == "operator":
            return self._sign(event)
        if not self.may_send(type(event)):
            if self.role == "guest":
                raise Refusal("unauthorised", f"`{type_of(event)}` events need {OWN_TOKEN}")
            message = f"a token of the role {self.role} cannot send `{type_of(event)}` events"
            raise Refusal("unauthorised", message)
        if self.role == "guest":
            return False
        if self.role == "agent":
            _check(event, "peer_id", self.subject_id)
        if type(event) is Resolution:
            named = _fill(event, "resolver_id", self.subject_id)
            kind = self.resolver_kind
            return (kind is not None and _fill(event, "resolver_kind", kind)) or named
        return type(event) is Observation and _fill(event, "observer_id", self.subject_id)

    def _keep_within_teams(self, event: Event) -> None:
        if type(event) is not Backfill:
            self._check_reach(event)
        else:
            for place, raw in enumerate(event.events):
                # Intake will reject one that does not decode.
                if not isinstance(inner := decode_or_refuse(bytes(raw)), BadEvent):
                    self._check_reach(inner, f"event {place} of the backfill: ")
                    if type(inner) is Key:
                        raise Refusal("unauthorised", "a team's backfill cannot hold a `key` event")
            event.backfill_id = self._own_id(event.backfill_id)
        if type(event) is Key and event.event_id is not None:
            event.event_id = self._own_id(event.event_id)

    def _check_reach(self, event: Event, where: str = "") -> None:
        peer_id = event.subject_id if type(event) is Key else getattr(event, "peer_id", None)
        if peer_id is None:
            message = f"a `{type_of(event)}` event with no `peer_id` concerns the whole fleet"
            raise Refusal("unauthorised", f"{where}{message}, and this token is a team's")
        if not self.reaches(peer_id):
            raise Refusal("unauthorised", where + self._beyond_reach(peer_id))

    def _beyond_reach(self, peer_id: str) -> str:
        return (
            f"this token reaches only the peers of {self._team_names}, and {peer_id!r} is not one"
        )

    @property
    def _team_names(self) -> str:
        return ", ".join(map(repr, self.teams))

    def _own_id(self, name: str) -> str:
        """The fleet shares these ids, so one team could otherwise end or cancel another's event."""
        return digest([*self.teams, name])[:32]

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
