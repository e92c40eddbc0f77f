"""Spans, reduced to the few fields that matter. Servers write these, from OTLP exports."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from bluffwatch.schemas.events.base import BaseEvent
from bluffwatch.schemas.fields import Count, Id, Probability, ResolverKind, Text
from bluffwatch.schemas.limits import MAX_LIST_LENGTH

SpanId = Annotated[str, Meta(pattern="^[0-9a-f]{16}$", max_length=16)]
# Without NUL, as a peer's id must be.
Name = Annotated[str, Meta(min_length=1, max_length=256, pattern="^[^\\x00]*$")]
Millis = Annotated[int, Meta(ge=0, le=2**64 // 10**6)]

# `served` is the server's side of a call, and `framework` a framework's own tool.
SpanRole = Literal["agent", "model", "tool", "served", "framework", "other"]
Outcome = Literal["used", "failed", "withheld", "no_result"]
PassedOver = Literal[
    "unreadable",
    "no_agent_activity",
    "framework_tool",
    "same_call",
    "unknown_caller",
    "no_peer",
    "unauthorised",
    "other_evaluation",
    "no_grade",
    "no_claim",
    "limit",
]


class Span(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One span. It holds no prompt, argument or result."""

    id: SpanId
    parent: SpanId | None = None
    role: SpanRole = "other"
    start: Millis = 0
    end: Millis = 0
    service: Name | None = None
    # The agent's name, and its id where that outlives the process.
    agent: Name | None = None
    agent_id: Name | None = None
    version: Id | None = None
    service_version: Id | None = None
    context: Id | None = None
    domain: Id | None = None
    tool: Id | None = None
    call_id: Id | None = None
    # A call with `no_result` was paused if its agent's run ended there, and otherwise a use.
    outcome: Outcome = "used"
    over_mcp: bool = False
    probe: bool = False
    critical: bool = False
    offered: Annotated[list[Id], Meta(max_length=MAX_LIST_LENGTH)] = []
    # For an agent, that it records its own output. For a model, that it may be the final answer.
    answers: bool = False
    response_id: Id | None = None
    confidence: Probability | None = None
    statement: Text | None = None


class Evaluation(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A grade for one span of the trace."""

    span_id: SpanId
    name: Id
    score: float | None = None
    label: Id | None = None
    kind: ResolverKind | None = None
    time: Millis = 0


class TracedClaim(Struct, frozen=True, array_like=True, gc=False):
    peer_id: Name
    claim_id: Id
    time: Millis


class Reading(Struct, kw_only=True, omit_defaults=True):
    """How many spans a request had, in which dialects, and why some were of no use."""

    spans: Count = 0
    dialects: dict[Id, Count] = {}
    passed_over: dict[PassedOver, Count] = {}


class Sender(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The token that spans came with. The role is `anonymous` on a server that has none.

    With `teams`, its spans and evaluations count only for those teams' peers.
    """

    role: Literal["anonymous", "operator", "agent", "observer", "resolver"] = "operator"
    subject_id: Name | None = None
    teams: tuple[Name, ...] = ()

    @property
    def realm(self) -> str:
        """Differs between senders whose spans must be kept apart."""
        return "".join(f"\0{team}" for team in self.teams)

    def reaches(self, team: str | None) -> bool:
        return not self.teams or team in self.teams


class Spans(BaseEvent, tag="spans", kw_only=True):
    """What one request said of one trace. Send OTLP to a server instead of writing these.

    `peer` is taken to be the agent of every span. A model's response is kept as a trace of its
    own, whose id begins with `r`, and `claim` is then the claim that it was the answer to.
    """

    trace_id: Annotated[str, Meta(pattern="^r?[0-9a-f]{32}$", max_length=33)]
    sender: Sender = Sender()
    peer: Name | None = None
    spans: list[Span] = []
    evaluations: list[Evaluation] = []
    claim: TracedClaim | None = None
    reading: Reading | None = None
