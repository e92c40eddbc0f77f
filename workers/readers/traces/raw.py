"""A span or a log record as every format gives it, before its dialect is read."""

from collections.abc import Mapping
from typing import Any, Protocol

from msgspec import Struct

from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.transport.errors import Failure

MAX_SPANS = 100_000
# Attributes, events, links and the values within them.
MAX_PARTS = 4_000_000

Attributes = dict[str, Any]


class TooLarge(Failure):
    """An export holds more than one request may."""


@fast_fields
class RawSpan(Struct, gc=False):
    """Ids are in lower-case hex, and empty when absent. Times are nanoseconds since 1970."""

    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    start: int = 0
    end: int = 0
    is_server: bool = False
    failed: bool = False
    error: str = ""
    attributes: Attributes = {}
    resource: Attributes = {}
    scope: str = ""
    events: list[tuple[str, Attributes]] = []
    # Each is a trace id and a span id.
    links: list[tuple[str, str]] = []


class Sink(Protocol):
    """Where a format's reader puts what it finds."""

    # For any attribute, whether to decode it. The others, prompts among them, are never read.
    wanted: Mapping[str, bool]

    def add_span(self, span: RawSpan) -> None: ...

    def add_log(self, record: RawSpan) -> None:
        """The ids are those of the span that the record was written in."""

    def skip(self, problem: str) -> None:
        """A span could not be read."""


class Budget:
    """What is left of the bounds on one export."""

    def __init__(self, spans: int = MAX_SPANS, parts: int = MAX_PARTS) -> None:
        self._most_spans, self._most_parts = spans, parts
        self._spans = self._parts = 0

    def take_spans(self, count: int) -> None:
        self._spans += count
        if self._spans > self._most_spans:
            raise TooLarge(f"an export may hold {self._most_spans:,} spans: send smaller batches")

    def take_parts(self, count: int) -> None:
        self._parts += count
        if self._parts > self._most_parts:
            raise TooLarge(f"an export may hold {self._most_parts:,} values: send smaller batches")


def means_error(code: object) -> bool:
    """Whether a status code says so, by its number or by any of its names."""
    return str(code).upper() in ("2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR")


def means_server(kind: object) -> bool:
    return str(kind).upper() in ("2", "SERVER", "SPAN_KIND_SERVER", "SPANKIND.SERVER")
