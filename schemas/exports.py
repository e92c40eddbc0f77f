"""What an export is asked for, and its rows."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from bluffwatch.schemas.fields import ResolverKind

Subject = Literal["events", "claims"]

# The response header that says where the next export begins.
CURSOR_HEADER = "Bluffwatch-Cursor"


class ExportQuery(Struct, kw_only=True, forbid_unknown_fields=True):
    cursor: (
        Annotated[str, Meta(description=f"Only what came after an earlier `{CURSOR_HEADER}`.")]
        | None
    ) = None


class SettledClaim(Struct, kw_only=True):
    """A claim that has been decided or has expired. A correction gives the row again.

    `peer_id`, `claim_id` and `claimed_at` identify it. `actor` and `reason` are those of the
    operator who voided its outcome.
    """

    team: str | None
    peer_id: str
    claim_id: str
    claimed_at: datetime
    confidence: float | None
    question_id: str | None
    domain: str | None
    critical: bool
    status: Literal["scored", "unscored", "void", "hindsight", "expired"]
    outcome: bool | None
    resolver_id: str | None
    resolver_kind: ResolverKind | None
    revision: int | None
    resolved_at: datetime | None
    stake: float | None
    stake_returned: float | None
    actor: str | None
    reason: str | None
    tags: dict[str, str | int | float | bool] | None
