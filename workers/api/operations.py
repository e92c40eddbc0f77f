"""Every route: who may use it, what it takes and what it gives. OpenAPI is made from this."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from msgspec import Struct

from bluffwatch.schemas.consensus import Consensus, ConsensusRequest
from bluffwatch.schemas.exports import CURSOR_HEADER, ExportQuery
from bluffwatch.schemas.http import (
    AlertSnapshot,
    AssessmentPage,
    ClaimPage,
    EventsReceipt,
    Health,
    Identity,
    JournalPage,
    PeerPage,
    PeersQuery,
    RejectionPage,
    Role,
    VerdictPage,
)
from bluffwatch.schemas.outputs import Assessment
from bluffwatch.schemas.reports.comparison import (
    CompareQuery,
    Comparison,
    DomainsQuery,
    DomainTable,
)
from bluffwatch.schemas.reports.oversight import Accusations, AccusationsQuery, Preview, TeamList
from bluffwatch.schemas.reports.peers import ActivePolicy, PeerReport
from bluffwatch.schemas.reports.reviews import (
    ResolvedQuery,
    ResolverList,
    ReviewList,
    ReviewsQuery,
    VoidPreview,
)
from bluffwatch.schemas.reports.traces import TraceReport
from bluffwatch.workers.api.parameters import (
    ClaimsQuery,
    FeedQuery,
    JournalQuery,
    PeerQuery,
    Query,
    ResolvedPageQuery,
    TracesQuery,
)
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.roles import OWN_TOKEN, Caller, CallerRole

Roles = tuple[CallerRole, ...]

_ANY_ROLE: Roles = (*get_args(Role), "guest")
_SENDERS: Roles = ("agent", "resolver", "reviewer", "observer", "operator", "guest")
_READERS: Roles = ("reader", "operator", "guest")
# An agent sees only itself, but may ask how far to trust the peers of its team.
_READERS_AND_AGENTS: Roles = ("agent", *_READERS)


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    method: str
    path: str
    summary: str
    # None if it needs no token.
    roles: Roles | None
    # None if the answer is not one of our types.
    answer: Any = None
    # Its parameters, or for a POST that answers with one of our types, its body.
    query: type[Struct] = Query
    status: int = 200
    # Answers a GET from the fleet and the query, for a route that needs no handler of its own.
    ask: Callable[[Fleet, Any], object] | None = None

    @property
    def takes_team(self) -> bool:
        """The parameter `team` narrows `caller.teams`, to which every handler must keep."""
        return self.method == "GET" and self.roles is not None

    def obstacle(self, caller: Caller) -> str | None:
        """Why the caller may not use it."""
        if self.roles is None:
            return None
        if caller.role == "guest" and caller.role not in self.roles:
            return f"this needs {OWN_TOKEN}"
        if caller.role not in self.roles:
            return f"this needs the role {' or '.join(self.token_roles)}, not {caller.role}"
        return None

    @property
    def token_roles(self) -> list[str]:
        return [role for role in self.roles or () if role != "guest"]


OPERATIONS = (
    Operation(
        "send_events",
        "POST",
        "/v1/events",
        "Send events. The answer comes once they are durable.",
        _SENDERS,
        EventsReceipt,
        status=202,
    ),
    Operation(
        "allow_events", "OPTIONS", "/v1/events", "The handshake of a CloudEvents webhook.", _SENDERS
    ),
    Operation(
        "send_traces",
        "POST",
        "/v1/traces",
        "Send OTLP traces, whose spans become observations, claims and outcomes.",
        _SENDERS,
        query=TracesQuery,
    ),
    Operation(
        "send_logs",
        "POST",
        "/v1/logs",
        "Send OTLP logs, whose evaluation events become outcomes.",
        _SENDERS,
    ),
    Operation(
        "get_traces",
        "GET",
        "/v1/traces",
        "What was understood of the spans that came.",
        _READERS,
        TraceReport,
        ask=lambda fleet, _: fleet.traces(),
    ),
    Operation(
        "assess",
        "POST",
        "/v1/assess",
        "What to believe about a claim, without recording it.",
        _READERS_AND_AGENTS,
        Assessment,
    ),
    Operation(
        "decide",
        "POST",
        "/v1/decide",
        "Record a claim, and get the assessment that was published for it.",
        ("agent", "operator", "guest"),
        Assessment,
    ),
    Operation(
        "consensus",
        "POST",
        "/v1/consensus",
        "Which of several answers to believe.",
        _READERS_AND_AGENTS,
        Consensus,
        ConsensusRequest,
    ),
    Operation(
        "compare",
        "GET",
        "/v1/compare",
        "Two versions, or two peers, side by side.",
        _READERS,
        Comparison,
        CompareQuery,
        ask=Fleet.compare,
    ),
    Operation(
        "list_domains",
        "GET",
        "/v1/domains",
        "The best peers in each domain.",
        _READERS,
        DomainTable,
        DomainsQuery,
        ask=Fleet.domains,
    ),
    Operation(
        "list_peers",
        "GET",
        "/v1/peers",
        "A page of the fleet, or with no parameters, every peer.",
        _READERS,
        PeerPage,
        PeersQuery,
    ),
    Operation(
        "get_peer",
        "GET",
        "/v1/peers/{peer_id}",
        "One peer in full.",
        _READERS_AND_AGENTS,
        PeerReport,
        PeerQuery,
    ),
    Operation(
        "find_peer",
        "GET",
        "/v1/peer",
        "One peer in full, for ids that a proxy or a browser would change in a path.",
        _READERS_AND_AGENTS,
        PeerReport,
        PeerQuery,
    ),
    Operation(
        "list_journal",
        "GET",
        "/v1/journal",
        "The evidence gate's journal.",
        _READERS_AND_AGENTS,
        JournalPage,
        JournalQuery,
    ),
    Operation(
        "list_claims",
        "GET",
        "/v1/claims",
        "A peer's claims and their outcomes.",
        _READERS_AND_AGENTS,
        ClaimPage,
        ClaimsQuery,
    ),
    Operation(
        "list_resolved",
        "GET",
        "/v1/resolved",
        "Claims across peers, by who resolved them and when.",
        _READERS,
        ClaimPage,
        ResolvedPageQuery,
    ),
    Operation(
        "export_claims",
        "GET",
        "/v1/export/claims",
        f"Settled claims as flat rows. The header `{CURSOR_HEADER}` says where to go on from.",
        _READERS,
        query=ExportQuery,
    ),
    # Not for readers: events hold every claim's words.
    Operation(
        "export_events",
        "GET",
        "/v1/export/events",
        f"The accepted events. The header `{CURSOR_HEADER}` says where to go on from.",
        ("operator",),
        query=ExportQuery,
    ),
    Operation(
        "preview_void",
        "GET",
        "/v1/void-preview",
        "What a `void_window` event would change.",
        ("operator",),
        VoidPreview,
        ResolvedQuery,
        ask=Fleet.void_preview,
    ),
    Operation(
        "preview",
        "POST",
        "/v1/preview",
        "What a control event about one peer would do, without recording it.",
        ("operator",),
        Preview,
    ),
    Operation(
        "list_teams",
        "GET",
        "/v1/teams",
        "Each team's patterns, settings and counts.",
        _READERS,
        TeamList,
        ask=lambda fleet, _: fleet.teams(),
    ),
    Operation(
        "list_accusations",
        "GET",
        "/v1/accusations",
        "Who was accused, and who was cleared, in a period.",
        _READERS,
        Accusations,
        AccusationsQuery,
        ask=Fleet.accusations,
    ),
    # Not for readers: a supervising agent holds such a token, and would learn what was drawn.
    Operation(
        "list_reviews",
        "GET",
        "/v1/reviews",
        "Drawn claims that wait for a trusted outcome, oldest first.",
        ("reviewer", "operator"),
        ReviewList,
        ReviewsQuery,
        ask=Fleet.reviews,
    ),
    Operation(
        "list_resolvers",
        "GET",
        "/v1/resolvers",
        "Each resolver's record.",
        _READERS,
        ResolverList,
        ask=lambda fleet, _: fleet.resolvers(),
    ),
    Operation(
        "get_policy",
        "GET",
        "/v1/policy",
        "The policy in force.",
        _READERS,
        ActivePolicy,
        ask=lambda fleet, _: fleet.policy(),
    ),
    Operation(
        "list_alerts",
        "GET",
        "/v1/alerts",
        "What fires now, and where to follow verdicts from.",
        _READERS_AND_AGENTS,
        AlertSnapshot,
    ),
    Operation(
        "read_verdicts",
        "GET",
        "/v1/verdicts",
        "Verdicts, from a cursor.",
        _READERS_AND_AGENTS,
        VerdictPage,
        FeedQuery,
    ),
    Operation(
        "read_assessments",
        "GET",
        "/v1/assessments",
        "Assessments, from a cursor.",
        _READERS_AND_AGENTS,
        AssessmentPage,
        FeedQuery,
    ),
    Operation(
        "read_rejections",
        "GET",
        "/v1/rejections",
        "Rejections, from a cursor. Here `peer_id` picks their sender.",
        _ANY_ROLE,
        RejectionPage,
        FeedQuery,
    ),
    Operation("whoami", "GET", "/v1/whoami", "The caller's role and id.", _ANY_ROLE, Identity),
    Operation("metrics", "GET", "/metrics", "Prometheus metrics.", _READERS),
    Operation("health", "GET", "/healthz", "Whether the server is making progress.", None, Health),
    Operation("readiness", "GET", "/readyz", "Whether it can store and answer.", None, Health),
    Operation("openapi", "GET", "/openapi.json", "This description.", None),
)
