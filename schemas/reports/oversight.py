"""What an operator looks at before acting: teams, a period's accusations, and an act's effect."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from bluffwatch.schemas.fields import Timestamp
from bluffwatch.schemas.outputs import PeerStatus, Verdict
from bluffwatch.schemas.reports.peers import PeerSummary
from bluffwatch.schemas.reports.reviews import Limit

Change = Literal["accused", "cleared", "retracted", "excused"]


class TeamSummary(Struct, kw_only=True):
    """`peers` are its patterns of ids. The settings are those in force, its own or the fleet's."""

    name: str
    peers: list[str]
    counts: dict[PeerStatus, int]
    to_discount: int
    tolerance: float
    target_error_rate: float
    critical_target_error_rate: float


class TeamList(Struct):
    teams: list[TeamSummary]


class AccusationsQuery(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    start: Annotated[Timestamp, Meta(description="At this time or later.")] | None = None
    end: Annotated[Timestamp, Meta(description="Before this time.")] | None = None
    limit: Limit = 1000


class ChangeOfStanding(Struct, kw_only=True):
    """A peer is `cleared` by later outcomes, and an accusation `retracted` by corrected ones.

    It is `excused` by an operator: a pardon, a new version, retirement or a change of policy.
    """

    change: Change
    verdict: Verdict


class Accusations(Struct, kw_only=True):
    """Newest first. Unless `complete`, a limit was reached or older verdicts are no longer kept."""

    changes: list[ChangeOfStanding]
    complete: bool


class Preview(Struct, kw_only=True):
    """What a control event would do: the `verdicts` that it would publish, and the `alerts` left.

    `after` is null if the peer would be forgotten.
    """

    before: PeerSummary
    after: PeerSummary | None
    verdicts: list[Verdict]
    alerts: list[Verdict]
