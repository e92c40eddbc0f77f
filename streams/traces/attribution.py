"""One trace's spans, each held until its agent is known and then turned into events."""

from dataclasses import dataclass, field

from msgspec import Struct, structs

from bluffwatch.schemas.events import Claim, Declaration, Observation, Spans
from bluffwatch.schemas.events.spans import Span, TracedClaim
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.traces.ancestry import CALLS, Node, Owner, ancestors, find_owner
from bluffwatch.streams.traces.grading import response_trace
from bluffwatch.streams.traces.results import Derived, Results, count_recent, span_time

OBSERVER = "traces"
MAX_IDS_REMEMBERED = 1000
# This many of the longest names still fit in one event.
_NAMES_PER_EVENT = 40
_MAX_LINK_LENGTH = 2048

# Agents' ids by service and name, for a span that has the name alone and outruns its agent's.
_IDS = CellKind("W", dict[str, str])
_IDS_KEY = _IDS.key("", "ids")


class Trace(Struct, array_like=True):
    trace_id: str
    # When its oldest wait began, and when it was last queued for being closed.
    began: int
    queued: int | None = None
    reprieved: bool = False
    size: int = 0
    nodes: dict[str, Node] = {}
    # The ids of the unsettled spans, by the id of the span that each waits for.
    waiting: dict[str, list[str]] = {}
    # The spans that wait only briefly, as their agent's name is known already.
    brief: dict[str, int] = {}
    # The calls that have counted, by each mark that would show another layer of the same call.
    counted: dict[str, str] = {}
    offered: dict[str, bool] = {}
    # By span id, when the last step under that span began.
    last_steps: dict[str, int] = {}


TRACE = CellKind("T", Trace)


@dataclass(slots=True)
class Attribution:
    """The rules, applied to one trace."""

    trace: Trace
    out: Results
    # A span's id, a claim, and whether the span only lies around that claim.
    gradable: list[tuple[str, TracedClaim, bool]] = field(default_factory=list)
    needs_timer: bool = False

    def add(self, event: Spans, time: int) -> None:
        nodes, waiting, steps = self.trace.nodes, self.trace.waiting, self.trace.last_steps
        sender, peer, fresh = event.sender, event.peer, []
        woken: list[str] = []
        for span in event.spans:
            if span.id in nodes:
                continue
            node = nodes[span.id] = Node(span, time, sender, peer)
            if span.id in waiting:
                woken += waiting.pop(span.id)
            is_call = span.role in CALLS
            if span.parent and not is_call and span.start > steps.get(span.parent, 0):
                steps[span.parent] = span.start
            if span.agent_id and span.agent:
                self._remember_id(node)
            if is_call or span.role == "agent" or span.offered or span.answers:
                fresh.append(node)
        self.out.report.waiting += len(fresh)
        self._settle_all([*map(nodes.__getitem__, woken), *fresh], force=False)

    def end_brief_waits(self, until: int) -> None:
        brief, over = self.trace.brief, []
        for span_id, since in brief.items():
            if since > until:
                break
            over.append(span_id)
        for span_id in over:
            del brief[span_id]
        self._settle_all([self.trace.nodes[span_id] for span_id in over], force=True)

    def end_all_waits(self) -> None:
        trace = self.trace
        waiting = [*trace.brief, *(each for ids in trace.waiting.values() for each in ids)]
        trace.brief, trace.waiting = {}, {}
        self._settle_all([trace.nodes[span_id] for span_id in waiting], force=True)

    def _settle_all(self, nodes: list[Node], *, force: bool) -> None:
        events, first, settled = self.out.events, len(self.out.events), 0
        # Agents go last, once they have their answers.
        for node in sorted(nodes, key=lambda each: (each.span.role == "agent", each.span.start)):
            if not node.settled and self._settle(node, force):
                node.settled = True
                self.trace.brief.pop(node.span.id, None)
                settled += 1
        if settled:
            self.out.report.waiting -= settled
        if len(events) > first + 1:
            # A call that has waited is past its grace, so what was offered must be known first.
            events[first:] = sorted(events[first:], key=lambda e: type(e.event) is not Declaration)

    def _settle(self, node: Node, force: bool) -> bool:
        """False if the span must wait. With `force`, what has not come is done without."""
        span, trace = node.span, self.trace
        owner = find_owner(trace.nodes, node)
        may_claim = span.role == "agent" and self.out.policy.trace_claims
        missing = owner.missing
        if may_claim and span.confidence is not None:
            missing = ancestors(trace.nodes, span)[1]
        paused = span.outcome == "no_result" and self._ended_the_run(span, owner)
        # An agent that records no output waits for its model's, and a pause for a next step.
        if not force and (missing or paused or (may_claim and not span.answers)):
            if missing:
                trace.waiting.setdefault(missing, []).append(span.id)
            if (owner.name or node.peer or not missing) and span.id not in trace.brief:
                trace.brief[span.id] = node.time
                self.needs_timer = True
            if span.offered and not owner.missing and (known := self._peer_of(node, owner)):
                self._offer(node, known)
            return False

        # A model answers for its agent, and so does a run with no name of its own.
        agent = owner.node if span.answers and not owner.within_call else None
        if agent and agent is not node:
            self._add_answer(agent, node)
        peer_id = self._peer_of(node, owner)
        if owner.wrapped:
            self.out.pass_over("same_call")
        elif peer_id is None:
            self.out.pass_over("unknown_caller" if span.role == "served" else "no_peer")
        else:
            version = owner.version or (None if span.role == "served" else span.service_version)
            if span.offered:
                self._offer(node, peer_id)
            if span.role in CALLS:
                self._observe(node, peer_id, version, paused or span.outcome == "withheld")
            elif may_claim and owner.node is node:
                self._claim(node, peer_id, version)
        if agent is None or agent is node or agent.settled:
            self._drop_statements(node)
        return True

    def _drop_statements(self, node: Node) -> None:
        """The trace stays open, and must not keep the words of a peer that is then forgotten."""
        for each in (node, *map(self.trace.nodes.__getitem__, node.answers)):
            if each.span.statement is not None:
                each.span = structs.replace(each.span, statement=None)

    def _ended_the_run(self, span: Span, owner: Owner) -> bool:
        if owner.node is None:
            return False
        agent_id = owner.node.span.id
        path = (span, *(each.span for each in ancestors(self.trace.nodes, span)[0]))
        step = next(each for each in path if each.parent == agent_id)
        return self.trace.last_steps.get(agent_id, 0) <= step.start

    def _peer_of(self, node: Node, owner: Owner) -> str | None:
        if node.peer or owner.agent_id or owner.node or not owner.agent:
            return node.peer or owner.name or owner.service
        known = self.out.cells.get(_IDS, _IDS_KEY) or {}
        return known.get(_id_key(node, owner.agent), owner.agent)

    def _remember_id(self, node: Node) -> None:
        known = self.out.cells.get(_IDS, _IDS_KEY) or {}
        key = _id_key(node, node.span.agent)
        if node.span.agent_id and known.get(key) != node.span.agent_id:
            known[key] = node.span.agent_id
            if len(known) > MAX_IDS_REMEMBERED:
                del known[next(iter(known))]
            self.out.cells.put(_IDS_KEY, known)

    def _emit(self, event: Claim | Declaration | Observation, node: Node) -> bool:
        """False if the event is not its sender's to send."""
        sender, refusal = node.sender, None
        if sender.role == "agent" and event.peer_id != sender.subject_id:
            refusal = not_its_own(sender.subject_id, event.peer_id)
        elif sender.teams and not sender.reaches(self.out.policy.team_of(event.peer_id)):
            refusal = f"this token does not reach the span's agent, {event.peer_id!r}"
        if refusal is not None:
            self.out.pass_over("unauthorised")
        self.out.events.append(Derived(event, node.time, sender, refusal))
        return refusal is None

    def _offer(self, node: Node, peer_id: str) -> None:
        """Each call of a model may offer other tools, so an offer only adds, for all versions."""
        offered = self.trace.offered
        marks = {f"{peer_id}\0{name}": name for name in node.span.offered}
        names = [name for mark, name in marks.items() if mark not in offered]
        offered.update(dict.fromkeys(marks, True))
        for first in range(0, len(names), _NAMES_PER_EVENT):
            offer = Declaration(
                peer_id=peer_id,
                capabilities=names[first : first + _NAMES_PER_EVENT],
                source="inferred",
                part=OBSERVER,
                partial=True,
                at=span_time(node.span.start),
            )
            self._emit(offer, node)

    def _observe(self, node: Node, peer_id: str, version: str | None, withheld: bool) -> None:
        span, trace_id = node.span, self.trace.trace_id
        if span.tool is None or self._has_counted(span):
            self.out.pass_over("same_call" if span.tool else "unreadable")
            return
        observation = Observation(
            peer_id=peer_id,
            capability=span.tool,
            context=span.context or trace_id,
            success=not withheld and span.outcome != "failed",
            withheld=withheld,
            observation_id=f"{trace_id}-{span.id}",
            observer_id=node.sender.subject_id or OBSERVER,
            probe=span.probe,
            critical=span.critical,
            version=version,
            at=span_time(span.start),
        )
        if self._emit(observation, node):
            self.out.report.calls += 1
            count_recent(self.out.agent(peer_id).tools, span.tool)

    def _has_counted(self, span: Span) -> bool:
        """Whether the call counted in a span beside this one, or below it and too early."""
        counted, nodes = self.trace.counted, self.trace.nodes
        if f"{span.id}\0{span.tool}" in counted:
            return True
        if span.parent and span.parent not in nodes:
            counted[f"{span.parent}\0{span.tool}"] = span.id
        if span.call_id is None:
            return False
        # Some models number their calls afresh in each turn, so the times must overlap too.
        mark = f"{span.call_id}\0\0{span.tool}"
        twin = nodes[counted[mark]].span if mark in counted else None
        counted[mark] = span.id
        return twin is not None and twin.start < span.end and span.start < twin.end

    def _claim(self, node: Node, peer_id: str, version: str | None) -> None:
        span, trace, policy = node.span, self.trace, self.out.policy
        answers = [trace.nodes[span_id].span for span_id in node.answers]
        said = span if span.answers else max(answers, key=lambda s: (s.end, s.id), default=span)
        if said.confidence is None or span.outcome != "used":
            return
        above = ancestors(trace.nodes, span)[0]
        layer = _outermost_layer(node, above)
        claim = node.claim = TracedClaim(peer_id, f"{trace.trace_id}-{layer.id}", layer.end)
        if layer is span:
            link = policy.trace_link.replace("{trace_id}", trace.trace_id)
            event = Claim(
                peer_id=peer_id,
                claim_id=claim.claim_id,
                confidence=said.confidence,
                statement=said.statement if policy.trace_statements else None,
                domain=span.domain,
                critical=span.critical,
                version=version,
                link=link.replace("{span_id}", span.id)[:_MAX_LINK_LENGTH] or None,
                traced=True,
                at=span_time(span.end),
            )
            if not self._emit(event, node):
                node.claim = None
                return
            self.out.report.claims += 1
            self.out.agent(peer_id).claims += 1
            for each in above:
                if each.span.role != "other":
                    break
                self.gradable.append((each.span.id, claim, True))
        for graded in (span, *answers):
            self._make_gradable(node, graded)

    def _add_answer(self, agent: Node, model: Node) -> None:
        agent.answers.append(model.span.id)
        if agent.claim is not None:
            self._make_gradable(agent, model.span)
        elif agent.settled and not agent.span.answers and model.span.confidence is not None:
            # The answer has come after the agent gave up waiting for it.
            self._settle(agent, True)

    def _make_gradable(self, agent: Node, span: Span) -> None:
        assert agent.claim is not None
        self.gradable.append((span.id, agent.claim, False))
        if span.response_id is not None:
            pointer = Spans(trace_id=response_trace(span.response_id), claim=agent.claim)
            self.out.events.append(Derived(pointer, agent.time, agent.sender))


def not_its_own(subject_id: str | None, peer_id: str) -> str:
    return f"this token speaks only as {subject_id!r}, and the span's agent is {peer_id!r}"


def _id_key(node: Node, name: str | None) -> str:
    return f"{node.sender.subject_id or ''}\0{node.span.service}\0{name}{node.sender.realm}"


def _outermost_layer(node: Node, above: list[Node]) -> Span:
    """One run of an agent may have several spans, one inside another. It makes one claim."""
    layer = span = node.span
    for each in (each.span for each in above):
        if each.role in CALLS or (each.role == "agent" and each.agent != span.agent):
            break
        if each.role == "agent" and each.confidence is not None and each.agent_id == span.agent_id:
            layer = each
    return layer
