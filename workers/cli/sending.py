"""Sending one of the operator's events."""

import getpass
from contextlib import suppress

from msgspec import json

from bluffwatch.schemas.events import ContingencyPlan, ControlEvent, Event, PeerControlEvent, Stance
from bluffwatch.schemas.reports.peers import PeerReport
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.intake.decoding import decode_event
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.console.terminal import note
from bluffwatch.workers.open import connect, is_kafka_only


def name_actor(settings: Settings, event: Event) -> None:
    """Say who acts in a control event that names nobody. A server puts its token's name there."""
    if isinstance(event, ControlEvent | PeerControlEvent) and event.signature is None:
        with suppress(KeyError, OSError):  # A container's user may have no name.
            event.actor = event.actor or settings.actor or getpass.getuser()


def send_event(settings: Settings, event: Event) -> None:
    """Returns once the event is durable. It is checked here first, since Kafka would not answer."""
    name_actor(settings, event)
    try:
        decode_event(json.encode(event))
    except Refusal as refusal:
        raise BadSetting(refusal.message) from None
    except UnicodeEncodeError:
        raise BadSetting("an argument is not valid UTF-8") from None
    with connect(settings) as backend:
        for rejection in backend.send([(event, None)]):
            raise Failure(f"rejected ({rejection.cause}): {rejection.message}")


def require_peer(settings: Settings, peer_id: str) -> PeerReport | None:
    """Catch a mistyped peer, and give its report, where the state can be read."""
    if is_kafka_only(settings):
        return None
    with connect(settings) as backend, backend.fleet() as fleet:
        if (report := fleet.peer(peer_id)) is None:
            raise unknown_peer(peer_id)
    return report


def unknown_peer(peer_id: str) -> Failure:
    return Failure(f"no peer {peer_id!r} is known; `bluffwatch peers` lists them")


def send_setting(settings: Settings, event: ContingencyPlan | Stance) -> None:
    """Send a plan or a stance, which an operator may set before the peer has ever been seen."""
    is_new = False
    try:
        require_peer(settings, event.peer_id)
    except Unavailable:
        pass  # A plan is most needed in an outage, and the log may still take it.
    except Failure:
        is_new = True
    send_event(settings, event)
    if is_new:
        note(f"No peer {event.peer_id!r} was known: if that is a typing error, send this again.")
