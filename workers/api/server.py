"""Starting and stopping a server, for `serve` and for the demo."""

import asyncio
import errno
import logging
import os
import socket
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import (
    AbstractContextManager,
    asynccontextmanager,
    nullcontext,
)
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn

from bluffwatch.schemas.outputs import Rejection
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.api import tokens
from bluffwatch.workers.api.app import Api
from bluffwatch.workers.api.door.connections import protocol
from bluffwatch.workers.api.door.refusals import GRPC
from bluffwatch.workers.api.otlp.grpc import serve_grpc
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.server import ServerAddress, ServerOptions
from bluffwatch.workers.backend.submission import Outgoing, submission_of
from bluffwatch.workers.embedded.folder import write_address
from bluffwatch.workers.open import open_for_server

log = logging.getLogger(__name__)

_BACKLOG = 2048
DRAIN_SECONDS = 10
MAX_HEAD_BYTES = 64 * 1024
# Longer than a proxy's usual minute, so that it never sends into a connection that is closing.
IDLE_CONNECTION_SECONDS = 75


@dataclass(frozen=True, slots=True)
class Serving:
    address: ServerAddress
    backend: DirectBackend
    has_tokens: bool
    grpc_port: int | None

    @property
    def url(self) -> str:
        return self.address.url

    @property
    def dashboard(self) -> str:
        """With the server's own token, so it is for a terminal and never for a log."""
        return self.address.dashboard

    async def send(self, events: Sequence[Outgoing]) -> list[Rejection]:
        """As the operator, and without HTTP."""
        submission = submission_of(events)
        later = await self.backend.append(submission)
        return submission.receipt(later, folded=self.backend.folds).rejected


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Signals belong to the program around the server."""
        return nullcontext()


@asynccontextmanager
async def serving(settings: Settings, options: ServerOptions) -> AsyncIterator[Serving]:
    """Serves until the block ends, and then finishes the requests under way. It prints nothing."""
    tokens_file = options.tokens or settings.data_folder / tokens.FILE_NAME
    authenticator = tokens.Authenticator(tokens_file, must_exist=options.tokens is not None)
    _check_certificate(options)
    # The socket first, so that a refusal to listen leaves no folder behind.
    with listen(options.host, options.port, loopback_only=not authenticator.required) as listener:
        opening, metrics = open_for_server(settings, options)
        async with opening as backend:
            api = Api(backend, authenticator, metrics, settings)
            url = url_of(listener, secure=options.tls_cert is not None)
            certificate = str(options.tls_cert.absolute()) if options.tls_cert else None
            address = ServerAddress(url, os.getpid(), authenticator.own_secret, certificate)
            if backend.name == "embedded":
                _leave_address(settings, address)
            server = _Uvicorn(_config(api, options))
            task = asyncio.create_task(server.serve([listener]))
            try:
                async with serve_grpc(
                    api.otlp.receiver,
                    authenticator,
                    listener.getsockname()[0],
                    options.grpc_port,
                    options,
                    lambda error: api.refusals.record(error.cause, error.message, None, GRPC),
                ) as grpc_port:
                    if grpc_port is not None:
                        log.info("taking OTLP over gRPC on port %d", grpc_port)
                    yield Serving(address, backend, authenticator.required, grpc_port)
            finally:
                api.end_streams()
                server.should_exit = True
                await task


def _leave_address(settings: Settings, address: ServerAddress) -> None:
    try:
        write_address(settings.data_folder, address)
    except OSError as error:
        log.warning("commands that send will need --url: %s", error.strerror)


def _check_certificate(options: ServerOptions) -> None:
    if options.tls_cert is None:
        if options.tls_key is not None:
            raise BadSetting("--tls-key needs --tls-cert")
        return
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(options.tls_cert, options.tls_key, password="")
    except OSError as error:
        raise Failure(
            f"cannot use {options.tls_cert} as a PEM certificate with its plain key: {error}"
        ) from None


def _config(api: Api, options: ServerOptions) -> uvicorn.Config:
    return uvicorn.Config(
        api.app,
        interface="asgi3",
        http=protocol(api.refusals),
        h11_max_incomplete_event_size=MAX_HEAD_BYTES,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_CONNECTION_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
        ssl_certfile=options.tls_cert,
        ssl_keyfile=options.tls_key,
    )


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(
            host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE
        )
    except (OSError, UnicodeError) as error:
        raise BadSetting(f"--host {host} is not an address: {error}") from None
    family, _, _, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
    if loopback_only and not ip_address(address[0]).is_loopback:
        raise Failure(
            f"refusing to listen on {host or 'every address'} with no tokens, since anyone could "
            "then accuse or pardon: run `bluffwatch token create` first, or give --tokens"
        )
    try:
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Failure(f"port {port} of {host} is in use: choose another with --port") from None
        raise Failure(f"cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, a body waits until its headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, *, secure: bool) -> str:
    """A URL that reaches the socket from this machine."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
