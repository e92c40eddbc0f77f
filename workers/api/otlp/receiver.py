"""Taking in one OTLP export, however it came."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Literal
from weakref import WeakValueDictionary

from google.protobuf.message import Message
from msgspec import json
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from bluffwatch.schemas.events.spans import Sender
from bluffwatch.schemas.http import ErrorCause
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.workers.api.allowance import Allowance
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.errors import Refused, StorageFull
from bluffwatch.workers.backend.roles import OPERATOR, Caller
from bluffwatch.workers.backend.submission import screen
from bluffwatch.workers.readers.traces import otlp_json, otlp_protobuf
from bluffwatch.workers.readers.traces.otlp_protobuf import Signal
from bluffwatch.workers.readers.traces.raw import Budget, TooLarge
from bluffwatch.workers.readers.traces.reducing import Reducer

MAX_EXPORT_BYTES = 64 * 2**20
# A resource's names are copied onto each of its spans, so this can be far more than the export.
MAX_REDUCED_BYTES = 24 * 2**20
Encoding = Literal["protobuf", "json"]

# What a request costs beyond its bytes.
_REQUEST_BYTES = 16 * 1024
# A large export is stored in pieces of about this size, with others' events in between.
_PIECE_BYTES = 128 * 1024
# The codes of gRPC, which OTLP uses over HTTP too. Senders retry UNAVAILABLE.
_INVALID_ARGUMENT, _UNAVAILABLE = 3, 14
_CODES: dict[ErrorCause, int] = {
    "forbidden": 7,
    "too_large": 8,
    "internal": 13,
    "unauthenticated": 16,
    **dict.fromkeys(("timeout", "overloaded", "unavailable", "storage_full"), _UNAVAILABLE),
}
_SENDERS = {
    "guest": "anonymous",
    "operator": "operator",
    "agent": "agent",
    "observer": "observer",
    "resolver": "resolver",
    "reviewer": "resolver",
}
# Reading takes memory, so few exports are read at once.
_reading = ThreadPoolExecutor(2, "otlp")


def status_code(cause: ErrorCause) -> int:
    return _CODES.get(cause, _INVALID_ARGUMENT)


def sender_of(caller: Caller) -> Sender:
    """Raises Refused for a caller that may send no spans or evaluations."""
    if caller.role not in _SENDERS:
        raise Refused("forbidden", f"a token of the role {caller.role} cannot send OTLP")
    fields = {"role": _SENDERS[caller.role], "subject_id": caller.subject_id, "teams": caller.teams}
    return json.decode(json.encode(fields), type=Sender)


class Receiver:
    def __init__(self, backend: DirectBackend) -> None:
        self._backend = backend
        # A subject's quarter holds one export of the greatest size.
        total = 4 * (MAX_EXPORT_BYTES + 2**20)
        self._pending = Allowance(total, "too many spans are waiting to be stored")
        self._turns: WeakValueDictionary[Caller, asyncio.Lock] = WeakValueDictionary()

    def holding(self, caller: Caller) -> AbstractContextManager[Callable[[int], None]]:
        return self._pending.holding(caller, _REQUEST_BYTES)

    async def export(
        self,
        signal: Signal,
        body: bytes,
        encoding: Encoding,
        caller: Caller,
        take: Callable[[int], None],
        peer: str | None = None,
    ) -> Message:
        """The reply, once the spans are durable. `take` has been told of the body's size."""
        policy = await asyncio.to_thread(self._backend.policy)
        reducer, size = Reducer(policy, sender_of(caller), peer), len(body)
        async with self._turn_of(caller):
            reading = _reading.submit(_read, signal, body, encoding, reducer, caller)
            del body
            try:
                events = await asyncio.wrap_future(reading)
            finally:
                del reading  # With a refusal it makes a cycle, which would keep the body.
        take(max(0, sum(map(len, events)) - size))
        refused = []
        for piece in _in_pieces(events):
            # The sender's own rights are inside each event.
            submission = await asyncio.to_thread(screen, piece, OPERATOR)
            try:
                refused += [*submission.refused, *await self._backend.append(submission)]
            except StorageFull as failure:
                # An exporter retries a 503, and would drop its spans on a 507.
                raise Unavailable(str(failure)) from None
        problems = reducer.problems + [each.message for each in refused]
        return _reply(signal, reducer.rejected + len(refused), problems[0] if problems else "")

    def _turn_of(self, caller: Caller) -> asyncio.Lock | nullcontext[None]:
        """One subject or team keeps only one of the readers busy."""
        if caller.subject_id is None and not caller.teams:
            return nullcontext()
        return self._turns.setdefault(caller, asyncio.Lock())


def _read(
    signal: Signal, body: bytes, encoding: Encoding, reducer: Reducer, caller: Caller
) -> list[bytes]:
    try:
        if encoding == "protobuf":
            otlp_protobuf.read_export(body, signal, reducer, Budget())
        elif not otlp_json.read_export(body, reducer, Budget()) and body.strip() != b"{}":
            members = "resourceSpans" if signal == "traces" else "resourceLogs"
            raise Failure(f"not an OTLP export in JSON: it is malformed, or has no {members}")
    except Failure as failure:
        cause: ErrorCause = "too_large" if isinstance(failure, TooLarge) else "malformed"
        raise Refused(cause, str(failure)) from None
    events, size = [], 0
    for event in reducer.events():
        for evaluation in event.evaluations:
            evaluation.kind = caller.resolver_kind or evaluation.kind
        events.append(json.encode(event))
        if (size := size + len(events[-1])) > MAX_REDUCED_BYTES:
            message = f"the spans' ids and names may come to {MAX_REDUCED_BYTES:,} bytes"
            raise Refused("too_large", f"{message}: send smaller batches")
    return events


def _in_pieces(events: list[bytes]) -> Iterator[list[bytes]]:
    start = size = 0
    for end, event in enumerate(events, 1):
        size += len(event)
        if size >= _PIECE_BYTES or end == len(events):
            yield events[start:end]
            start, size = end, 0


def _reply(signal: Signal, rejected: int, reason: str) -> Message:
    if signal == "traces":
        spans = traces.ExportTracePartialSuccess(rejected_spans=rejected, error_message=reason)
        return traces.ExportTraceServiceResponse(partial_success=spans if rejected else None)
    records = logs.ExportLogsPartialSuccess(rejected_log_records=rejected, error_message=reason)
    return logs.ExportLogsServiceResponse(partial_success=records if rejected else None)
