"""OTLP over gRPC, on a port of its own. It needs the `grpc` extra."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from bluffwatch.schemas.http import Error
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting
from bluffwatch.workers.api.bodies import BODY_SECONDS
from bluffwatch.workers.api.errors import error_of
from bluffwatch.workers.api.otlp.receiver import MAX_EXPORT_BYTES, Receiver, sender_of, status_code
from bluffwatch.workers.api.tokens import Authenticator
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.server import ServerOptions
from bluffwatch.workers.readers.traces.otlp_protobuf import Signal

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
_OPTIONS = (("grpc.max_receive_message_length", MAX_EXPORT_BYTES), ("grpc.so_reuseport", 0))
_DRAIN_SECONDS = 10


@asynccontextmanager
async def serve_grpc(
    receiver: Receiver,
    authenticator: Authenticator,
    host: str,
    port: int | None,
    options: ServerOptions,
    on_refused: Callable[[Error], None] = lambda _: None,
) -> AsyncIterator[int | None]:
    """Gives the port, or None if none is wanted. It has the server's tokens and certificate."""
    if port is None:
        yield None
        return
    try:
        import grpc
    except ImportError:
        raise BadSetting("--grpc-port needs the `grpc` extra: pip install grpcio") from None
    codes = {code.value[0]: code for code in grpc.StatusCode}
    # A message's size is known only once it is in memory, so few are read at once.
    reading = asyncio.Semaphore(2)

    def method(signal: Signal) -> Any:
        async def export(_: object, context: Any) -> bytes:
            try:
                token = dict(context.invocation_metadata()).get("authorization")
                caller = authenticator.identify(token)
                sender_of(caller)
                with receiver.holding(caller) as take:
                    message = _message(context, reading, take)
                    reply = await receiver.export(signal, await message, "protobuf", caller, take)
                return reply.SerializeToString()
            except Exception as exception:
                error = error_of(exception)
            on_refused(error)
            # The call may be over: the sender has left, or gRPC itself has refused the size.
            with suppress(grpc.aio.InternalError):
                await context.abort(codes[status_code(error.cause)], error.message)
            return b""

        # As a stream of one, the message is read only after the token has been checked.
        return {"Export": grpc.stream_unary_rpc_method_handler(export)}

    handlers = [grpc.method_handlers_generic_handler(n, method(s)) for s, n in _SERVICES.items()]
    server = grpc.aio.server(handlers=handlers, options=_OPTIONS)
    address = f"{f'[{host}]' if ':' in host else host}:{port}"
    try:
        if options.tls_cert is None:
            port = server.add_insecure_port(address)
        else:
            key, chain = options.tls_key or options.tls_cert, options.tls_cert
            credentials = grpc.ssl_server_credentials([(key.read_bytes(), chain.read_bytes())])
            port = server.add_secure_port(address, credentials)
    except RuntimeError:
        raise Failure(f"cannot listen on {address}: choose another --grpc-port") from None
    await server.start()
    try:
        yield port
    finally:
        await server.stop(_DRAIN_SECONDS)


async def _message(context: Any, reading: asyncio.Semaphore, take: Callable[[int], None]) -> bytes:
    try:
        async with reading, asyncio.timeout(BODY_SECONDS):
            body = await context.read()
    except TimeoutError:
        raise Refused("timeout", f"the export did not arrive within {BODY_SECONDS} s") from None
    if not isinstance(body, bytes):
        raise Refused("too_large", f"no export came, or it had over {MAX_EXPORT_BYTES:,} bytes")
    take(len(body))
    return body
