"""The bodies of the HTTP API. Events, assessments and reports keep their own types."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from bluffwatch.schemas.fields import Id, Timestamp
from bluffwatch.schemas.limits import MAX_BULK_BYTES, MAX_ID_LENGTH
from bluffwatch.schemas.outputs import Assessment, PeerStatus, Rejection, Verdict
from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.schemas.reports.peers import PeerAlerts, PeerList

DEFAULT_PORT = 8400
# Both as sent and after decompression.
MAX_BODY_BYTES = MAX_BULK_BYTES
MAX_BODY_EVENTS = 10_000
DEFAULT_PAGE = 1000
MAX_PAGE = 10_000
MAX_WAIT_SECONDS = 60
KEEP_ALIVE_SECONDS = 15

# The two cursors that a reader may spell for itself. All others are opaque.
START = "start"
END = "end"

# In a receipt, `position.topic`. Inside a backfill's part, `position.offset` is the place there.
IN_BODY = "body"
IN_BACKFILL = "backfill"
# The `claim_id` of an assessment that was asked for without one.
UNNAMED_CLAIM = "-"

Role = Literal["agent", "resolver", "reviewer", "observer", "reader", "operator"]

PeerOrder = Literal["peer_id", "status", "recent", "claims", "brier", "gap"]

ErrorCause = Literal[
    "malformed",
    "invalid",
    "unauthenticated",
    "forbidden",
    "not_found",
    "unknown_peer",
    "method_not_allowed",
    "timeout",
    "conflict",
    "cursor_expired",
    "too_large",
    "unsupported_media_type",
    "overloaded",
    "internal",
    "unavailable",
    "storage_full",
]


class Error(Struct, kw_only=True):
    """The body of every answer with a status of 400 or more."""

    cause: ErrorCause
    message: str


class EventsReceipt(Struct, kw_only=True):
    """The `accepted` events are durable. A rejection's `position.index` is its place in the body.

    Unless `folded`, an accepted event can still be refused later, on `/v1/rejections`.
    """

    accepted: int
    rejected: list[Rejection]
    folded: bool


class AlertSnapshot(Struct, kw_only=True):
    """What fires now. Verdicts from `cursor` hold every later change, and may repeat earlier ones.

    Drop a verdict whose `epoch` and `seq` are not past its peer's.
    """

    peers: list[PeerAlerts]
    cursor: str


class Page(Struct, kw_only=True):
    """Part of a feed. `cursor` continues after it, and `more` says that there is more already."""

    cursor: str
    more: bool


class VerdictPage(Page, kw_only=True):
    """Verdicts, in order for each peer."""

    verdicts: list[Verdict]


class AssessmentPage(Page, kw_only=True):
    """Assessments, in order for each peer."""

    assessments: list[Assessment]


class RejectionPage(Page, kw_only=True):
    """Rejections. `position` is the event's place in the log, not in its request."""

    rejections: list[Rejection]


class PeersQuery(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    since: Annotated[Timestamp | None, Meta(description="Only peers active since then.")] = None
    domain: Annotated[Id | None, Meta(description="Only peers with claims in it.")] = None
    search: Annotated[
        str, Meta(max_length=MAX_ID_LENGTH + 1, description="Part of an id, or its start and `*`.")
    ] = ""
    status: PeerStatus | None = None
    discount: Annotated[bool, Meta(description="Only peers whose confidence to discount.")] = False
    alerts: Annotated[bool, Meta(description="Also give what fires for these peers.")] = False
    sort: PeerOrder = "peer_id"
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE, description="The most peers.")] = DEFAULT_PAGE
    cursor: Annotated[str | None, Meta(description="From the page before.")] = None


class PeerPage(PeerList):
    """Read on until `cursor` is null, even after a short page. `alerts` have no evidence.

    `counts` and `to_discount` ignore every filter but `team`. A request with no other parameter
    gets every peer, and nothing else.
    """

    cursor: str | None = None
    counts: dict[PeerStatus, int] = {}
    to_discount: int = 0
    alerts: list[PeerAlerts] = []


class JournalPage(Struct, kw_only=True):
    """Journal rows, newest first for each peer. `next_offset` is null on the last page."""

    rows: list[JournalRow]
    next_offset: int | None


class ClaimPage(Struct, kw_only=True):
    """Part of a peer's resolution manifest. `next_offset` is null on the last page."""

    claims: list[ClaimReceipt]
    next_offset: int | None


class Identity(Struct, kw_only=True):
    """Who the caller is, and what it has reached.

    With no tokens, everyone speaks as the operator. A `guest` lacks the folder's own token, and so
    can neither send control events nor read claims' words. `teams` is null for the whole fleet.
    `may_send` lists types of events, and `may_use` the routes, by their `operationId`.
    """

    role: Role
    subject_id: str | None
    tokens: bool
    runtime: Literal["embedded", "cluster"]
    version: str
    guest: bool = False
    name: str | None = None
    teams: list[str] | None = None
    may_send: list[str] = []
    may_use: list[str] = []


class Health(Struct):
    status: Literal["ok"] = "ok"
