"""The server's socket."""

import errno
import socket
from ipaddress import ip_address

from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting

_BACKLOG = 2048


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
    # Connections inherit it. Without it, an answer's body waits for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket, *, secure: bool) -> str:
    """A URL that reaches the socket from this machine."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"{'https' if secure else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
