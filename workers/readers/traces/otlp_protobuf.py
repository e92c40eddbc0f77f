"""OTLP in protobuf.

Parsed whole, a few megabytes of empty messages would fill gigabytes. So the envelope is walked
here, the spans are counted first, and each is parsed alone.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, TypeVar

from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.readers.traces.raw import Attributes, Budget, RawSpan, Sink

Signal = Literal["traces", "logs"]
M = TypeVar("M", bound=Message)

# A longer message has its parts counted before it is parsed.
_SAFE_BYTES = 256 * 1024
MAX_PARTS_OF_A_SPAN = 100_000
# What walking one field costs, in the budget's parts.
_STEP = 8
_VARINT, _LENGTH = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
# At each level of the envelope, field 1 describes and field 2 holds. The request has only field 1.
_HEAD, _ITEM = 1, 2
_SPAN_START = b"\n"
_SERVER, _ERROR = Span.SPAN_KIND_SERVER, Status.STATUS_CODE_ERROR


def read_export(body: bytes, signal: Signal | None, sink: Sink, budget: Budget) -> None:
    """With no `signal`, each item tells. Raises Failure if the whole is unreadable."""
    try:
        reader = _Reader(sink, budget)
        for resource, scope, items in reader.split(memoryview(body)):
            reader.read(resource, scope, items, signal)
    except DecodeError as error:
        raise Failure("not an OTLP export in protobuf, or one cut short") from error


def frames(data: bytes) -> Iterator[bytes]:
    """The exports in a file. The Collector's file exporter puts a length before each."""
    if not data.startswith(b"\0"):
        yield data
        return
    start = 0
    while start < len(data):
        end = start + 4 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            raise Failure("the file's last OTLP export is cut short")
        yield data[start + 4 : end]
        start = end


def fields(data: memoryview) -> Iterator[tuple[int, memoryview | None]]:
    """Each field's number, and its bytes if it has a length. Raises DecodeError."""
    at, end = 0, len(data)
    while at < end:
        tag, at = _varint(data, at)
        number, kind, value = tag >> 3, tag & 7, None
        if kind == _LENGTH:
            size, start = _varint(data, at)
            at = start + size
            value = data[start:at]
        elif kind == _VARINT:
            at = _varint(data, at)[1]
        elif kind in _FIXED_SIZES:
            at += _FIXED_SIZES[kind]
        else:
            number = 0
        if at > end or not number:
            raise DecodeError
        yield number, value


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while at < len(data) and shift < 70:
        byte, at = data[at], at + 1
        if byte < 128:
            return value | byte << shift, at
        value, shift = value | (byte & 127) << shift, shift + 7
    raise DecodeError


class _Reader:
    def __init__(self, sink: Sink, budget: Budget) -> None:
        self._sink, self._budget = sink, budget

    def split(self, body: memoryview) -> list[tuple[Attributes, str, list[memoryview]]]:
        """Each scope's resource, name and unparsed items."""
        scopes, resources = [], self._split(body, _HEAD)[1]
        if body and not resources:
            raise Failure("not an OTLP export in protobuf: it has no resource")
        for resource in resources:
            head, scoped = self._split(resource, _ITEM)
            attributes = self._attributes(self._parse(Resource, head).attributes)
            for scope in scoped:
                head, items = self._split(scope, _ITEM, are_spans=True)
                scopes.append((attributes, self._parse(InstrumentationScope, head).name, items))
        return scopes

    def _split(
        self, data: memoryview, item: int, *, are_spans: bool = False
    ) -> tuple[memoryview, list[memoryview]]:
        head, items = data[:0], []
        for number, value in fields(data):
            self._budget.take_parts(_STEP)
            if value is not None and number == item:
                self._budget.take_spans(are_spans)
                items.append(value)
            elif value is not None and number == _HEAD:
                head = value
        return head, items

    def read(
        self, resource: Attributes, scope: str, items: list[memoryview], signal: Signal | None
    ) -> None:
        sink = self._sink
        for item in items:
            is_span = signal == "traces" if signal else item[:1] in (_SPAN_START, b"")
            try:
                raw = self._span(item) if is_span else self._log(item)
            except DecodeError as error:
                sink.skip(f"a span is malformed: {str(error)[:200] or 'it is cut short'}")
                continue
            raw.resource, raw.scope = resource, scope
            if is_span:
                sink.add_span(raw)
            else:
                sink.add_log(raw)

    def _parse(self, kind: type[M], data: memoryview) -> M:
        if len(data) > _SAFE_BYTES:
            self._count_parts(data, kind.DESCRIPTOR)
        return kind.FromString(data.tobytes())

    def _count_parts(self, data: memoryview, descriptor: Any) -> None:
        count, pending = 0, [(data, descriptor)]
        while pending:
            data, descriptor = pending.pop()
            for number, value in fields(data):
                count += 1
                self._budget.take_parts(_STEP // 2)
                if count > MAX_PARTS_OF_A_SPAN:
                    raise DecodeError(f"it has more than {MAX_PARTS_OF_A_SPAN:,} parts")
                field = descriptor.fields_by_number.get(number)
                if value and field is not None and field.message_type is not None:
                    pending.append((value, field.message_type))

    def _span(self, data: memoryview) -> RawSpan:
        span = self._parse(Span, data)
        raw = RawSpan(
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.name,
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            span.kind == _SERVER,
        )
        raw.attributes = self._attributes(span.attributes)
        if span.HasField("status"):
            raw.failed, raw.error = span.status.code == _ERROR, span.status.message
        if events := span.events:
            self._budget.take_parts(_STEP * len(events))
            raw.events = [(event.name, self._attributes(event.attributes)) for event in events]
        if links := span.links:
            self._budget.take_parts(_STEP * len(links))
            raw.links = [(link.trace_id.hex(), link.span_id.hex()) for link in links]
        return raw

    def _log(self, data: memoryview) -> RawSpan:
        record = self._parse(LogRecord, data)
        in_body = self._attributes(record.body.kvlist_value.values)
        return RawSpan(
            trace_id=record.trace_id.hex(),
            span_id=record.span_id.hex(),
            end=record.time_unix_nano or record.observed_time_unix_nano,
            attributes=in_body | self._attributes(record.attributes),
        )

    def _attributes(self, pairs: Sequence[KeyValue]) -> Attributes:
        self._budget.take_parts(len(pairs))
        wanted, found = self._sink.wanted, {}
        # A slice ends without the exception that ends a walk over the container.
        for pair in pairs[:]:
            if wanted[key := pair.key]:
                found[key] = pair.value.string_value or self._value(pair.value)
        return found

    def _value(self, value: AnyValue) -> object:
        if text := value.string_value:
            return text
        kind = value.WhichOneof("value")
        if kind == "array_value":
            self._budget.take_parts(len(value.array_value.values))
            return [self._value(item) for item in value.array_value.values]
        if kind == "kvlist_value":
            self._budget.take_parts(len(value.kvlist_value.values))
            return {pair.key: self._value(pair.value) for pair in value.kvlist_value.values}
        if kind == "bytes_value":
            return value.bytes_value.decode(errors="replace")
        return getattr(value, kind) if kind else None
