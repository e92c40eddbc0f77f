"""From spans in any dialect to `spans` events, which hold only the fields that matter."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from msgspec import json, structs

from bluffwatch.schemas.events import Spans
from bluffwatch.schemas.events.spans import (
    Evaluation,
    Outcome,
    PassedOver,
    Reading,
    Sender,
    Span,
    SpanRole,
)
from bluffwatch.schemas.limits import MAX_EVENT_BYTES, MAX_ID_LENGTH, MAX_LIST_LENGTH
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.prose.confidence import read_confidence
from bluffwatch.streams.traces.attribution import not_its_own
from bluffwatch.streams.traces.grading import may_grade
from bluffwatch.workers.readers.traces import content, dialects, evaluations
from bluffwatch.workers.readers.traces.dialects import Dialect, Source, any_holds, dialect_of
from bluffwatch.workers.readers.traces.raw import Attributes, RawSpan

MAX_PROBLEMS_LISTED = 1000
MAX_STATEMENT_LENGTH = 500
# What is left of an event when its other fields are as long as they may be.
_ROOM = MAX_EVENT_BYTES - 8192
_MAX_OFFERED_BYTES = 32 * 1024
_MAX_REMEMBERED = 4096
_TRUE = (True, "true")
_NO_TRACE, _NO_SPAN = "0" * 32, "0" * 16

_KEYS = dialects.KEYS.union(
    evaluations.KEYS,
    *dialects.FROM_EVENTS.values(),
    ("service.name", "service.version", "error.type", "exception.type", "exception.message"),
    ("metadata", "traceloop.entity.name", "gen_ai.request.model"),
    ("bluffwatch.probe", "bluffwatch.critical", "bluffwatch.domain"),
)
_METADATA = [(key[9:], key) for key in sorted(_KEYS) if key.startswith("metadata.")]
_NUMBER = re.compile(r"\.\d+\.")
_MASKED = re.compile(r"[*#•█ ]*|(?i:[\[<](redacted|removed|masked|scrubbed).*[\]>]|_*redacted_*)")
# A UUID, with or without its hyphens, or the address of a Python object.
_MADE_UP = re.compile(r"(?i)[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}|^\d{14,15}$")


def _general(key: str) -> str:
    """The key as the rules spell it: of those that count up, they name the first."""
    return _NUMBER.sub(".0.", key, 1)


class _Wanted(dict[str, bool]):
    """Whether to read each attribute. This is asked of every one, so the answers are kept."""

    def __init__(self, peer_attribute: str) -> None:
        super().__init__({peer_attribute: True})

    def __missing__(self, key: str) -> bool:
        wanted = key in _KEYS or _general(key) in _KEYS
        if len(self) < _MAX_REMEMBERED:
            self[key] = wanted
        return wanted


class Reducer:
    """A `Sink` for one request or document. A `peer` is taken to be the agent of every span."""

    def __init__(self, policy: Policy, sender: Sender, peer: str | None = None) -> None:
        self._policy, self._sender, self._peer = policy, sender, peer
        self._traces: dict[str, Spans] = {}
        self._offers: set[object] = set()
        self._offered: dict[object, tuple[str, ...]] = {}
        self.wanted: Mapping[str, bool] = _Wanted(policy.peer_attribute)
        # An agent's span repeats its model's answer.
        self._confidence_in = lru_cache(maxsize=256)(read_confidence)
        self._spans = 0
        self._dialects: defaultdict[str, int] = defaultdict(int)
        self._passed_over: defaultdict[PassedOver, int] = defaultdict(int)
        # How many spans or evaluations are lost, and why each of the first was.
        self.rejected = 0
        self.problems: list[str] = []

    def skip(self, problem: str) -> None:
        self._spans += 1
        self._reject(problem, "unreadable")

    def add_log(self, record: RawSpan) -> None:
        self._add_evaluations(evaluations.in_log(record), record)

    def add_span(self, raw: RawSpan) -> None:
        self._spans += 1
        attributes = _with_extras(raw)
        dialect = dialect_of(attributes, raw.scope)
        role = dialect.role_of(attributes)
        if dialect.name:
            self._dialects[dialect.name] += 1
        has_evaluations = evaluations.may_hold(raw) and self._add_evaluations(
            evaluations.in_span(raw, is_work=role in ("agent", "model")), raw
        )
        if not (_is_id(raw.trace_id, _NO_TRACE) and _is_id(raw.span_id, _NO_SPAN)):
            self._reject("a span has no trace id or span id, so it cannot be placed", "unreadable")
        elif self._sender.role != "resolver":
            span = self._reduce(raw, dialect, role)
            self._trace(raw.trace_id).spans.append(span)
            self._check(span, has_evaluations)
        elif not has_evaluations:
            self._passed_over["unauthorised"] += 1

    def events(self) -> Iterator[Spans]:
        """One for each trace, or several where that would be too long. It then forgets them."""
        reading = Reading(
            spans=self._spans, dialects=dict(self._dialects), passed_over=dict(self._passed_over)
        )
        if not self._traces and reading != Reading():
            self._trace(_NO_TRACE)
        traces, self._traces, self._offers, self._offered = self._traces, {}, set(), {}
        self._confidence_in.cache_clear()
        for number, event in enumerate(traces.values()):
            for index, part in enumerate(_within_limit(event)):
                part.reading = None if number or index else reading
                yield part

    def _trace(self, trace_id: str) -> Spans:
        if trace_id not in self._traces:
            self._traces[trace_id] = Spans(trace_id=trace_id, sender=self._sender, peer=self._peer)
        return self._traces[trace_id]

    def _reject(self, problem: str, why: PassedOver | None) -> None:
        self.rejected += 1
        if why is not None:
            self._passed_over[why] += 1
        if len(self.problems) < MAX_PROBLEMS_LISTED:
            self.problems.append(problem)

    def _check(self, span: Span, has_evaluations: bool) -> None:
        """Say at once what can be seen to be of no use. It is kept, for the spans below it."""
        if span.role == "framework":
            self._passed_over["framework_tool"] += 1
        elif span.role == "other" and not (has_evaluations or span.offered):
            self._passed_over["no_agent_activity"] += 1
        elif span.role == "tool" and span.tool is None:
            self._reject(f"span {span.id} is a tool call with no tool's name", None)
        elif span.role == "tool" and self._sender.role == "agent":
            subject, named = self._sender.subject_id, (span.agent_id, span.agent)
            peer = self._peer or span.agent_id
            if span.parent is None:
                peer = peer or span.agent or span.service
            if peer not in (None, subject) and (self._peer or subject not in named):
                self._reject(not_its_own(subject, str(peer)), None)

    def _add_evaluations(self, found: Iterable[evaluations.Found], raw: RawSpan) -> bool:
        any_found = False
        for each in found:
            any_found, name = True, _name(each.name)
            is_placed = each.trace_id.startswith("r") or _is_id(each.trace_id, _NO_TRACE)
            if name is None or not is_placed or len(each.span_id) != 16:
                self._reject("an evaluation lacks a name, or a span or response", "unreadable")
                continue
            if name == self._policy.correct_evaluation and not may_grade(self._sender):
                self._reject(f"a token of the role {self._sender.role} cannot grade claims", None)
            evaluation = Evaluation(
                span_id=each.span_id,
                name=name,
                score=each.score,
                label=_name(each.label),
                kind=each.kind,
                time=_millis(raw.end),
            )
            self._trace(each.trace_id).evaluations.append(evaluation)
        return any_found

    def _reduce(self, raw: RawSpan, dialect: Dialect, role: SpanRole) -> Span:
        attributes, resource = raw.attributes, raw.resource
        agent, agent_id = (None, None) if role == "served" else self._agent_of(raw, dialect, role)
        unit = _first(dialect.unit, attributes) if dialect.unit else None
        span = Span(
            id=raw.span_id,
            parent=raw.parent_id if _is_id(raw.parent_id, _NO_SPAN) else None,
            role=role,
            start=_millis(raw.start) if dialect.name or role != "other" else 0,
            service=unit or _name(resource.get("service.name")),
            agent=agent,
            agent_id=agent_id,
            version=_first(dialect.version, attributes) if dialect.version else None,
        )
        if dialect.offers:
            self._offer(span, raw, dialect)
        if role in ("other", "framework"):
            return span
        span.end = _millis(raw.end)
        if dialect.version:
            span.version = span.version or _first(dialect.version, resource)
        if "service.version" in resource:
            span.service_version = _name(resource["service.version"])
        if attributes.get("bluffwatch.critical") in _TRUE:
            span.critical = True
        span.outcome = _outcome(raw, dialect, role)
        if role in ("tool", "served"):
            span.tool = _first(dialect.tool, attributes)
            span.call_id = _first(dialect.call_id, attributes)
            span.context = _first(dialect.context, attributes)
            span.over_mcp = "mcp.method.name" in attributes
            span.probe = attributes.get("bluffwatch.probe") in _TRUE
        elif self._policy.trace_claims:
            self._read_answer(span, attributes, dialect)
        return span

    def _agent_of(
        self, raw: RawSpan, dialect: Dialect, role: SpanRole
    ) -> tuple[str | None, str | None]:
        """Its name, and its id."""
        attributes, key = raw.attributes, self._policy.peer_attribute
        name = _first(dialect.agent, attributes) if dialect.agent else None
        if name is None and role == "agent":
            name = _first(dialect.own_name, attributes)
            # The span of an agent with no name may bear its model's.
            name = None if name == attributes.get("gen_ai.request.model") else name
        agent_id = _first(dialect.agent_id, attributes) if dialect.agent_id else None
        if name and agent_id and _MADE_UP.search(agent_id):
            name, agent_id = None if name == agent_id else name, None
        chosen = _name(attributes.get(key) or raw.resource.get(key)) if key else None
        return None if name in dialects.NO_NAMES else name, chosen or agent_id

    def _offer(self, span: Span, raw: RawSpan, dialect: Dialect) -> None:
        # Each turn of a run, and each run, offers the same tools again.
        offers = _offers(dialect, raw.attributes)
        try:
            offered = self._offered[offers]
        except KeyError:
            offered = _names_in(offers)
            if len(self._offered) < _MAX_REMEMBERED:
                self._offered[offers] = offered
        except TypeError:
            offered = _names_in(offers)  # An offer that is not text cannot be a key.
        whose = span.id if span.role == "agent" else span.agent_id or span.agent or span.parent
        mark = (raw.trace_id, whose or span.id, span.service, offered)
        if mark not in self._offers:
            self._offers.add(mark)
            span.offered = list(offered)

    def _read_answer(self, span: Span, attributes: Attributes, dialect: Dialect) -> None:
        output = content.as_text(next(filter(None, map(attributes.get, dialect.output)), ""))
        if span.role == "model":
            asks = any_holds(dialect.asks_for_tools, attributes)
            span.answers = span.outcome == "used" and not content.is_a_step(output, asks)
        else:
            span.answers = bool(output)
            span.domain = _name(attributes.get("bluffwatch.domain"))
        if span.answers or span.role == "agent":
            response_id = _first(dialect.response_id, attributes)
            span.response_id = response_id if response_id and response_id.isprintable() else None
        if span.answers and (words := content.final_words(output)):
            span.confidence, policy = self._confidence_in(words), self._policy
            if span.confidence is not None and policy.trace_statements and policy.store_statements:
                span.statement = words[-MAX_STATEMENT_LENGTH:].encode(errors="replace").decode()


def _with_extras(raw: RawSpan) -> Attributes:
    """Add what the rules may read beside the attributes."""
    attributes = raw.attributes
    if "metadata" in attributes and type(items := content.parsed(attributes["metadata"])) is dict:
        for name, key in _METADATA:
            if name in items:
                attributes[key] = items[name]
    if raw.error or raw.events or "error.type" in attributes:
        errors = [raw.error, attributes.get("error.type")]
        for name, event in raw.events:
            if name == "exception":
                errors += event.get("exception.type"), event.get("exception.message")
            elif name in dialects.FROM_EVENTS:
                for source, key in dialects.FROM_EVENTS[name].items():
                    if source in event:
                        attributes.setdefault(key, event[source])
        if any(errors):
            attributes["@error"] = " ".join(str(each)[:2000] for each in errors if each)
    attributes["@name"], attributes["@scope"] = raw.name[: 2 * MAX_ID_LENGTH], raw.scope
    attributes["@server"], attributes["@root"] = raw.is_server, not raw.parent_id.strip("0")
    return attributes


def _offers(dialect: Dialect, attributes: Attributes) -> tuple[object, ...]:
    """The values of the dialect's keys, and of those that count up from them."""
    offers = []
    for key in dialect.offers:
        (start, counts, end), number = key.partition(".0."), 0
        while key in attributes:
            offers.append(attributes[key])
            if not counts:
                break
            number += 1
            key = f"{start}.{number}.{end}"
    return tuple(offers)


def _names_in(offers: Iterable[object]) -> tuple[str, ...]:
    found = (each for offer in offers for each in content.tool_names(offer))
    names = filter(None, (_name(each) for each in found if isinstance(each, str)))
    offered = list(dict.fromkeys(names))[:MAX_LIST_LENGTH]
    while len(json.encode(offered)) > _MAX_OFFERED_BYTES:
        del offered[len(offered) * 3 // 4 :]
    return tuple(offered)


def _outcome(raw: RawSpan, dialect: Dialect, role: SpanRole) -> Outcome:
    if any_holds(dialect.withheld, raw.attributes):
        return "withheld"
    if raw.failed or raw.attributes.get("error.type"):
        return "failed"
    is_silent = role == "tool" and any_holds(dialect.no_result, raw.attributes)
    return "no_result" if is_silent else "used"


def _first(sources: tuple[Source, ...], attributes: Attributes) -> str | None:
    for source in sources:
        if isinstance(source, str):
            value = attributes.get(source)
        elif isinstance(text := attributes.get(source[0]), str):
            value = (found := re.fullmatch(source[1], text[-2048:])) and found[1]
        else:
            continue
        if value is not None and (name := _name(value)):
            return name
    return None


def _name(value: object) -> str | None:
    """A value as an id. None if it is absent or masked. A long one is cut, as it must count."""
    if type(value) is str:
        return _plain(value[:MAX_ID_LENGTH])
    return _plain(str(value)[:MAX_ID_LENGTH]) if type(value) in (int, float, bool) else None


@lru_cache(maxsize=_MAX_REMEMBERED)
def _plain(text: str) -> str | None:
    text = text.replace("\0", "\ufffd")
    if _MASKED.fullmatch(text):
        return None
    return text if text.isascii() else text.encode(errors="replace").decode()


def _is_id(text: str, null: str) -> bool:
    return len(text) == len(null) and text != null


def _millis(nanos: int) -> int:
    return nanos // 1_000_000 if 0 < nanos < 2**64 else 0


def _within_limit(event: Spans) -> Iterator[Spans]:
    spans, grades = event.spans, event.evaluations
    if len(spans) + len(grades) < 2 or len(json.encode((spans, grades))) <= _ROOM:
        yield event
        return
    half, rest = (len(spans) + 1) // 2, len(grades) // 2
    yield from _within_limit(structs.replace(event, spans=spans[:half], evaluations=grades[:rest]))
    yield from _within_limit(structs.replace(event, spans=spans[half:], evaluations=grades[rest:]))
