"""OTLP in JSON. Each span is decoded alone, so that a bad one costs only itself."""

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any

from msgspec import DecodeError, Raw, Struct, json

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.traces.raw import (
    Attributes,
    Budget,
    RawSpan,
    Sink,
    means_error,
    means_server,
)

# Tempo exports `batches`, and OTLP before 1.0 had `instrumentationLibrarySpans`.
RESOURCES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_HEX = re.compile(r"[0-9a-fA-F]{1,32}")
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
# JSON text as far as the next escape that is half of a surrogate pair.
_WHOLE = re.compile(rb"(?is)(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f][0-9a-f]{2}).?)*+")
_MALFORMED = (DecodeError, ValueError, TypeError, OverflowError, RecursionError)
_NOTHING = Raw(b"null")
_MAX_STRUCTURED_BYTES = 2**20
# What decoding one resource or scope costs, in the budget's parts.
_LEVEL = 20
Number = int | float | str | None


class _Object(Struct, gc=False):
    pass


class _Pair(Struct, gc=False):
    key: str = ""
    value: Raw = _NOTHING


class _Described(Struct, gc=False):
    """A resource, a scope or a span's event."""

    name: str | None = None
    attributes: list[_Pair] | None = None


class _Status(Struct, gc=False):
    code: int | str | None = None
    message: str | None = None


class _Ids(Struct, gc=False):
    """Exports through protobuf's own JSON may keep its spelling of the names."""

    traceId: str | None = None
    trace_id: str | None = None
    spanId: str | None = None
    span_id: str | None = None

    def ids(self) -> tuple[str, str]:
        return _id(self.traceId or self.trace_id, 16), _id(self.spanId or self.span_id, 8)


class _Item(_Ids, gc=False):
    """A span or a log record."""

    parentSpanId: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    startTimeUnixNano: Number = None
    start_time_unix_nano: Number = None
    endTimeUnixNano: Number = None
    end_time_unix_nano: Number = None
    timeUnixNano: Number = None
    time_unix_nano: Number = None
    status: _Status | None = None
    attributes: list[_Pair] | None = None
    events: Raw = _NOTHING
    links: Raw = _NOTHING
    body: Raw = _NOTHING


class _Level(Struct, gc=False):
    """Any level of the envelope: the export, a resource or a scope."""

    trace: Raw = _NOTHING
    resourceSpans: Raw = _NOTHING
    resource_spans: Raw = _NOTHING
    batches: Raw = _NOTHING
    resourceLogs: Raw = _NOTHING
    resource_logs: Raw = _NOTHING
    resource: Raw = _NOTHING
    scopeSpans: Raw = _NOTHING
    scope_spans: Raw = _NOTHING
    instrumentationLibrarySpans: Raw = _NOTHING
    scopeLogs: Raw = _NOTHING
    scope_logs: Raw = _NOTHING
    scope: Raw = _NOTHING
    instrumentationLibrary: Raw = _NOTHING
    spans: Raw = _NOTHING
    logRecords: Raw = _NOTHING
    log_records: Raw = _NOTHING

    def given(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if getattr(self, name) is not _NOTHING]


_level = json.Decoder(_Level).decode
_item = json.Decoder(_Item).decode
_objects = json.Decoder(list[_Object] | None).decode
_elements = json.Decoder(list[Raw] | None).decode
_described = json.Decoder(_Described | None).decode
_events = json.Decoder(list[_Described] | None).decode
_links = json.Decoder(list[_Ids] | None).decode


def whole_characters(text: bytes) -> bytes:
    """An SDK that cuts a long prompt may leave half of a surrogate pair, which is not JSON."""
    if not _SURROGATE.search(text):
        return text
    mended, at = bytearray(text), 0
    while (whole := _WHOLE.match(text, at)) and whole.end() < len(text):
        at = whole.end() + 6
        mended[at - 4 : at] = b"fffd"
    return bytes(mended)


def read_export(body: bytes, sink: Sink, budget: Budget) -> bool:
    """False if this JSON is no export. Raises Failure if it is one, and unreadable as a whole."""
    try:
        export = _level(whole_characters(body))
        if export.trace is not _NOTHING:
            export = _level(export.trace)
    except _MALFORMED:
        return False
    if not export.given(RESOURCES + SCOPES):
        return False
    # No list that is decoded here can be longer than this.
    budget.take_parts(body.count(b"{"))
    reader = _Reader(sink, budget)
    # Some tools write each resource by itself, with no export around it.
    for resource in reader.levels(export, RESOURCES) if export.given(RESOURCES) else [export]:
        reader.read(resource)
    return True


class _Reader:
    def __init__(self, sink: Sink, budget: Budget) -> None:
        self._sink, self._budget = sink, budget

    def levels(self, holder: _Level, names: tuple[str, ...]) -> Iterator[_Level]:
        for name in holder.given(names):
            self._budget.take_parts(_LEVEL * _count(holder, name))
            yield from map(_level, _elements(getattr(holder, name)) or ())

    def read(self, resource: _Level) -> None:
        attributes = self._describe(resource.resource, "resource")[1]
        for scope in self.levels(resource, SCOPES):
            about = scope.instrumentationLibrary if scope.scope is _NOTHING else scope.scope
            scope_name = self._describe(about, "scope")[0]
            for name in scope.given(("spans", "logRecords", "log_records")):
                self._budget.take_spans(_count(scope, name))
                add = self._sink.add_span if name == "spans" else self._sink.add_log
                for number, element in enumerate(_elements(getattr(scope, name)) or (), 1):
                    try:
                        raw = self._raw(_item(element))
                    except _MALFORMED as error:
                        self._sink.skip(f"span {number} of its scope is malformed: {error!s:.200}")
                        continue
                    raw.resource, raw.scope = attributes, scope_name
                    add(raw)

    def _describe(self, data: Raw, what: str) -> tuple[str, Attributes]:
        try:
            described = _described(data) or _Described()
            return described.name or "", self._attributes(described.attributes)
        except _MALFORMED as error:
            raise Failure(f"the OTLP export has a malformed {what}: {error!s:.200}") from error

    def _raw(self, item: _Item) -> RawSpan:
        status, attributes = item.status or _Status(), self._attributes(item.attributes)
        if item.body is not _NOTHING and isinstance(body := self._decoded(item.body), dict):
            attributes = {k: v for k, v in body.items() if self._sink.wanted[k]} | attributes
        for many in (item.events, item.links):
            self._budget.take_parts(_LEVEL * len(_objects(many) or ()))
        logged = item.timeUnixNano or item.time_unix_nano
        return RawSpan(
            *item.ids(),
            parent_id=_id(item.parentSpanId or item.parent_span_id, 8),
            name=item.name or "",
            start=int(item.startTimeUnixNano or item.start_time_unix_nano or 0),
            end=int(item.endTimeUnixNano or item.end_time_unix_nano or logged or 0),
            is_server=means_server(item.kind),
            failed=means_error(status.code),
            error=status.message or "",
            attributes=attributes,
            events=[
                (event.name or "", self._attributes(event.attributes))
                for event in _events(item.events) or ()
            ],
            links=[link.ids() for link in _links(item.links) or ()],
        )

    def _attributes(self, pairs: list[_Pair] | None) -> Attributes:
        wanted = self._sink.wanted
        return {pair.key: self._decoded(pair.value) for pair in pairs or () if wanted[pair.key]}

    def _decoded(self, data: Raw) -> object:
        if len(data) > _MAX_STRUCTURED_BYTES:
            return json.decode(data, type=_Text).stringValue
        return _value(json.decode(data))


class _Text(Struct):
    stringValue: str | None = None


def _count(holder: _Level, name: str) -> int:
    """The length of a list, found without the memory that its elements would take."""
    try:
        return len(_objects(getattr(holder, name)) or ())
    except _MALFORMED as error:
        raise Failure(f"`{name}` in the OTLP export is not an array of objects") from error


def _value(value: Any) -> object:
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if not isinstance(inner, dict):
        is_bytes = kind.startswith("bytes")
        return b64decode(inner or "").decode(errors="replace") if is_bytes else inner
    items = inner.get("values") or ()
    if kind.startswith("kvlist"):
        return {str(each["key"]): _value(each.get("value")) for each in items if "key" in each}
    return [_value(each) for each in items]


def _id(text: str | None, size: int) -> str:
    """OTLP writes ids in hex. Exports through protobuf's own JSON have them in base64."""
    if not text:
        return ""
    if _HEX.fullmatch(text):
        return int(text, 16).to_bytes(size).hex()
    return b64decode(text, validate=True).hex()
