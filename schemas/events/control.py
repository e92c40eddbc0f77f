"""The operator's events: policy, keys, stakes, backfill and the turns of a peer's life."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Raw

from bluffwatch.schemas.events.base import BaseEvent, ControlEvent, PeerControlEvent
from bluffwatch.schemas.fields import Amount, Id, Timestamp
from bluffwatch.schemas.policy import Policy


class PolicyChange(ControlEvent, tag="policy", kw_only=True):
    """Replaces the policy. An `initial` one is ignored once any policy has been set.

    `left_out` lists the settings that its author did not name. A safeguard among them keeps its
    value where the new one would loosen it.
    """

    policy: Policy
    initial: bool = False
    event_id: Id | None = None
    left_out: list[Id] = []


class Key(ControlEvent, tag="key", kw_only=True):
    """Registers or revokes a public key of a peer, resolver or observer.

    An `events` key is Ed25519: once it is registered, events that speak as `subject_id` must be
    signed. A `card` key verifies the peer's A2A agent cards. `jwk` is the public JSON Web Key.
    """

    subject_id: Id
    key_id: Id
    use: Literal["events", "card"] = "events"
    jwk: dict[str, Any] | None = None
    revoked: bool = False
    event_id: Id | None = None


class Backfill(ControlEvent, tag="backfill", kw_only=True):
    """One part of a history, played in order on its own `at` times. The `last` part ends it.

    Events with no `at` take the time of the one before them, starting from this part's `at`.
    """

    backfill_id: Id
    events: list[Raw] = []
    last: bool = False


class StakeGrant(ControlEvent, tag="stake_grant", kw_only=True):
    """Adds to what a peer may stake. A repeated `grant_id` counts once.

    `renews_per_day` sets how fast the peer's losses come back, from now on.
    """

    peer_id: Id
    grant_id: Id
    amount: Amount
    renews_per_day: Amount | None = None


class SearchAuthorisation(PeerControlEvent, tag="search_authorisation", kw_only=True):
    """Lets a peer search further for evidence on one claim."""

    claim_id: Id


class NewVersion(PeerControlEvent, tag="new_version", kw_only=True):
    """The peer has been replaced by a new version: a fresh detector, with its history kept."""

    version: Id | None = None


class Pardon(PeerControlEvent, tag="pardon", kw_only=True):
    """Ends a peer's accusations, of every kind, on the record. With `alert_id`, only that one."""

    alert_id: Id | None = None


class Acknowledge(PeerControlEvent, tag="acknowledge", kw_only=True):
    """Nobody is paged for the peer's firing alerts, or for `alert_id` alone, before `until`.

    The alerts stand, and so does the discount. A worse finding pages again. An `until` that has
    passed takes the acknowledgement back.
    """

    until: Timestamp
    alert_id: Id | None = None


class Retire(PeerControlEvent, tag="retire", kw_only=True):
    """Resolves a peer's alerts, releases its stakes and drops its series, until it acts again."""


class Forget(PeerControlEvent, tag="forget", kw_only=True):
    """Ends a peer's alerts and deletes its record. If it acts again, it starts as a new peer."""


class VoidWindow(ControlEvent, tag="void_window", kw_only=True):
    """Voids the outcomes that came from `start` up to `end`. They may then be sent again."""

    start: Timestamp
    end: Timestamp
    peer_id: Id | None = None
    domain: Id | None = None
    resolver_id: Id | None = None
    event_id: Id | None = None


class DrawKey(BaseEvent, tag="draw_key", kw_only=True):
    """The secret behind the draws for spot checks. Servers make it, and the first one stands."""

    key: Annotated[str, Meta(min_length=32, max_length=64)]
