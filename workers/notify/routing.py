"""What an endpoint is sent for a verdict, given what it has been told of that alert."""

from typing import Literal

from bluffwatch.subscriber.standing import ENDS
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import Notice, Step

# What is known of an alert that the endpoint has not been told of, or that 0.1.0 told it of.
Held = Notice | Literal["untold", "unknown"]


def steps_for(endpoint: Endpoint, notice: Notice, held: Held) -> list[Step] | None:
    """None if the verdict is not the endpoint's business, and no steps if it only keeps quiet."""
    if held == "untold":
        if not (endpoint.serves(notice.team) and endpoint.wants(notice.kind, notice.severity)):
            return None
    elif not endpoint.serves(notice.team):
        # A program may hold the peer in quarantine, so it hears only when the alert really ends.
        ends = notice.status in ENDS or (endpoint.is_for_people and notice.status == "firing")
        return ["hand_over"] if ends else None
    if notice.status in ENDS:
        return ["tell"]
    if notice.status != "firing":
        # A later release's status can neither open nor resolve an incident.
        return None if endpoint.format == "pagerduty" else ["tell"]
    if notice.acknowledged is not None:
        return _while_acknowledged(endpoint, notice, held)
    if isinstance(held, Notice) and held.acknowledged is not None:
        # PagerDuty pages nobody for an acknowledged incident, so it takes a new one.
        return ["close", "remind"] if endpoint.format == "pagerduty" else ["remind"]
    return ["tell"]


def _while_acknowledged(endpoint: Endpoint, notice: Notice, held: Held) -> list[Step] | None:
    if endpoint.is_for_people:
        if held == "untold":
            return None
        is_news = not isinstance(held, Notice) or held.acknowledged != notice.acknowledged
        return ["acknowledge"] if is_news and endpoint.acknowledgements else []
    if endpoint.acknowledgements:
        return ["acknowledge"]
    return [] if isinstance(held, Notice) and held.finding == notice.finding else ["tell"]
