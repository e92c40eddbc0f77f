"""Spans as the SDK prints them, and as Phoenix, Zipkin, Jaeger and LangSmith export them."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from bluffwatch.streams.base.times import to_millis
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.traces.raw import (
    Attributes,
    RawSpan,
    Sink,
    means_error,
    means_server,
)

Object = dict[str, Any]
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError)
_MAX_NESTING = 6


def has_spans(document: Object) -> bool:
    if _converter(document) or _jaeger_traces(document):
        return True
    spans = document.get("spans")
    return isinstance(spans, list) and (not spans or any(map(_converter, spans)))


def read_spans(document: Object, sink: Sink) -> None:
    for number, members in enumerate(_spans_in(document), 1):
        try:
            convert = _converter(members)
            if convert is None:
                raise ValueError("it has no ids")
            span = convert(members)
            span.attributes = _wanted(span.attributes, sink)
            span.resource = _wanted(span.resource, sink)
            span.events = [(str(name), _wanted(each, sink)) for name, each in span.events]
        except _MALFORMED as error:
            sink.skip(f"span {number} is malformed: {error!s:.200}")
        else:
            sink.add_span(span)


def _spans_in(document: Object) -> Iterator[Any]:
    if _converter(document):
        yield document
        return
    for trace in _jaeger_traces(document) or [document]:
        spans, processes = trace.get("spans"), trace.get("processes")
        if not isinstance(spans, list):
            raise Failure("`spans` in the trace is not an array")
        for span in spans:
            has_process = isinstance(span, dict) and isinstance(processes, dict)
            yield {"processes": processes} | span if has_process else span


def _jaeger_traces(document: Object) -> list[Object]:
    data = document.get("data")
    traces = data if isinstance(data, list) else [document]
    return [each for each in traces if isinstance(each, dict) and {"traceID", "spans"} <= set(each)]


def _converter(value: object) -> Callable[[Object], RawSpan] | None:
    if not isinstance(value, dict):
        return None
    context = value.get("context")
    if (isinstance(context, dict) and "span_id" in context) or "context.span_id" in value:
        return _printed
    if {"traceID", "spanID"} <= value.keys():
        return _jaeger
    if {"traceId", "id"} <= value.keys() and ("tags" in value or "localEndpoint" in value):
        return _zipkin
    return _langsmith if {"run_type", "trace_id", "id"} <= value.keys() else None


def _printed(span: Object) -> RawSpan:
    """The SDK's own form. Phoenix's has the status and the kind beside the attributes."""
    context, status = span.get("context") or {}, span.get("status") or span
    columns = {key[11:]: value for key, value in span.items() if key.startswith("attributes.")}
    kind = {"openinference.span.kind": span["span_kind"]} if span.get("span_kind") else {}
    parent, scope = span.get("parent"), span.get("instrumentation_scope") or {}
    links = [link.get("context") or link for link in span.get("links") or ()]
    return RawSpan(
        trace_id=_hex(context.get("trace_id") or span.get("context.trace_id"), 16),
        span_id=_hex(context.get("span_id") or span.get("context.span_id"), 8),
        parent_id=_hex(parent["span_id"] if parent else span.get("parent_id"), 8),
        name=str(span.get("name") or ""),
        start=_nanos(span.get("start_time")),
        end=_nanos(span.get("end_time")),
        is_server=means_server(span.get("kind")),
        failed=means_error(status.get("status_code")),
        error=str(status.get("description") or status.get("status_message") or ""),
        attributes=kind | columns | (span.get("attributes") or {}),
        resource=(span.get("resource") or {}).get("attributes") or {},
        scope=str(scope.get("name") or ""),
        events=[(each["name"], each.get("attributes") or {}) for each in span.get("events") or ()],
        links=[(_hex(each["trace_id"], 16), _hex(each["span_id"], 8)) for each in links],
    )


def _zipkin(span: Object) -> RawSpan:
    tags, start = span.get("tags") or {}, int(span.get("timestamp") or 0) * 1000
    return RawSpan(
        trace_id=_from_hex(span["traceId"], 16),
        span_id=_from_hex(span["id"], 8),
        parent_id=_from_hex(span.get("parentId"), 8),
        name=str(span.get("name") or ""),
        start=start,
        end=start + int(span.get("duration") or 0) * 1000,
        is_server=means_server(span.get("kind")),
        failed=tags.get("error", False) not in (False, "false"),
        error=str(tags.get("error") or ""),
        attributes=tags,
        resource=tags | {"service.name": (span.get("localEndpoint") or {}).get("serviceName")},
        scope=str(tags.get("otel.scope.name") or tags.get("otel.library.name") or ""),
    )


def _jaeger(span: Object) -> RawSpan:
    """Zipkin's fields under other names."""
    process = span.get("process") or span["processes"][span["processID"]]
    tags = {tag["key"]: tag["value"] for each in (process, span) for tag in each.get("tags") or ()}
    parents = [
        ref["spanID"] for ref in span.get("references") or () if ref["refType"] == "CHILD_OF"
    ]
    renamed = {
        "traceId": span["traceID"],
        "id": span["spanID"],
        "parentId": parents[0] if parents else None,
        "name": span.get("operationName"),
        "timestamp": span.get("startTime"),
        "kind": tags.get("span.kind"),
        "localEndpoint": process,
        "tags": tags,
    }
    return _zipkin(span | renamed)


def _langsmith(run: Object) -> RawSpan:
    """A run has no service, so the outermost is taken to be the agent."""
    parent, name = run.get("parent_run_id"), str(run.get("name") or "")
    attributes = {
        "langsmith.span.kind": run["run_type"],
        "gen_ai.completion": run.get("outputs"),
        "metadata": (run.get("extra") or {}).get("metadata"),
    }
    if not parent and run["run_type"] == "chain":
        attributes |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return RawSpan(
        trace_id=UUID(run["trace_id"]).hex,
        span_id=UUID(run["id"]).hex[16:],
        parent_id=UUID(parent).hex[16:] if parent else "",
        name=name,
        start=_nanos(run.get("start_time")),
        end=_nanos(run.get("end_time")),
        failed=bool(run.get("error")),
        error=str(run.get("error") or ""),
        attributes=attributes,
    )


def _wanted(attributes: Object, sink: Sink, prefix: str = "") -> Attributes:
    """Some tools nest attributes by the dots in their names."""
    found = {}
    for name, value in attributes.items():
        key = f"{prefix}{name}"
        if value is not None and sink.wanted[key]:
            found[key] = value
        elif isinstance(value, dict) and key.count(".") < _MAX_NESTING:
            found |= _wanted(value, sink, f"{key}.")
    return found


def _hex(identifier: object, size: int) -> str:
    if isinstance(identifier, str):
        # JavaScript cannot hold such numbers, so they get quoted. Hex has its full width, or 0x.
        if not identifier.isdecimal() or len(identifier) == 2 * size:
            return _from_hex(identifier, size)
        identifier = int(identifier)
    if identifier is None:
        return ""
    if not isinstance(identifier, int):
        raise ValueError("an id is neither a whole number nor hex")
    return identifier.to_bytes(size).hex()


def _from_hex(text: str | None, size: int) -> str:
    return int(text, 16).to_bytes(size).hex() if text else ""


def _nanos(time: int | str | None) -> int:
    if not isinstance(time, str) or time.isdecimal():
        return int(time or 0)
    moment = datetime.fromisoformat(time)
    return to_millis(moment if moment.tzinfo else moment.replace(tzinfo=UTC)) * 1_000_000
