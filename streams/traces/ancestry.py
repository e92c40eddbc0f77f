"""Whose a span is, going by the spans above it."""

from collections.abc import Mapping

from msgspec import Struct

from bluffwatch.schemas.events.spans import Sender, Span, TracedClaim
from bluffwatch.streams.base.fast_struct import fast_fields

# Also what ends a circle of parents.
MAX_DEPTH = 200
CALLS = ("tool", "served")


@fast_fields
class Node(Struct, array_like=True, omit_defaults=True, gc=False):
    """A span, with when it came and from whom."""

    span: Span
    time: int
    sender: Sender
    peer: str | None = None
    settled: bool = False
    # For an agent: the calls of a model that may be its answer, and its claim once that is made.
    answers: list[str] = []
    claim: TracedClaim | None = None


@fast_fields
class Owner(Struct, gc=False):
    """What is known of the agent behind a span."""

    agent: str | None
    agent_id: str | None
    version: str | None
    service: str | None
    # The agent's own span.
    node: Node | None = None
    # The id of a span that has not come, and might say more.
    missing: str | None = None
    # Whether a call lies between the span and its agent, and whether that is the span's own call.
    within_call: bool = False
    wrapped: bool = False

    @property
    def name(self) -> str | None:
        return self.agent_id or self.agent


def ancestors(nodes: Mapping[str, Node], span: Span) -> tuple[list[Node], str | None]:
    """The spans above one, nearest first, and the id at which they break off, if they do."""
    found: list[Node] = []
    parent = span.parent
    while parent is not None and len(found) < MAX_DEPTH:
        node = nodes.get(parent)
        if node is None:
            return found, parent
        found.append(node)
        parent = node.span.parent
    return found, None


def find_owner(nodes: Mapping[str, Node], start: Node) -> Owner:
    """Go up to the nearest agent. The answer cannot change once nothing is `missing`."""
    span = start.span
    served = span.role == "served"
    owner = Owner(span.agent, span.agent_id, span.version, None if served else span.service)
    if span.role == "agent":
        owner.node = start
        if owner.name:
            return owner
    parent = span.parent
    for _ in range(MAX_DEPTH):
        if parent is None or (node := nodes.get(parent)) is None:
            owner.missing = parent
            break
        above = node.span
        elsewhere = above.service != span.service
        if served and elsewhere and owner.service is None:
            owner.service = above.service
        if above.role in CALLS:
            owner.wrapped = owner.node is None and is_same_call(above, span)
            # What a call sets going in another agent or service is not the caller's doing.
            if owner.wrapped or owner.node or (elsewhere and not served):
                return owner
            owner.within_call = True
        if _climb(owner, node):
            return owner
        parent = above.parent
    return owner


def _climb(owner: Owner, node: Node) -> bool:
    """Learn from one span on the way up. True if there is nothing more to learn."""
    above = node.span
    if (owner.agent and above.agent and above.agent != owner.agent) or (
        owner.agent_id and above.agent_id and above.agent_id != owner.agent_id
    ):
        return True
    owner.agent = owner.agent or above.agent
    owner.agent_id = owner.agent_id or above.agent_id
    owner.version = owner.version or above.version
    if above.role != "agent":
        return False
    is_named = bool(above.agent or above.agent_id)
    if is_named or owner.node is None:
        owner.node = node
    return is_named


def is_same_call(outer: Span, inner: Span) -> bool:
    """Whether one call is seen at two layers. A client may prefix the name of a server's tool."""
    if inner.role not in CALLS or outer.tool is None or inner.tool is None:
        return False
    prefix = outer.tool.removesuffix(inner.tool)
    return not prefix or (inner.over_mcp and prefix != outer.tool and prefix[-1] in "_-./:")
