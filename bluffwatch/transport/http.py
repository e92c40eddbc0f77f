"""Talking to a bluffwatch server."""

from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any, TypeVar

import httpx
from msgspec import DecodeError, json

from bluffwatch.schemas.http import Error
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import BadSetting

T = TypeVar("T")

TIMEOUT_SECONDS = 30
_NO_PROXY = dict.fromkeys(("all://", "http://", "https://"))
JSON_HEADERS = {"content-type": "application/json"}


class CursorExpired(Failure):
    """The server no longer holds the place that a cursor names."""


class Busy(Unavailable):
    """The server asks to be left alone for `seconds`."""

    def __init__(self, message: str, seconds: float) -> None:
        super().__init__(message)
        self.seconds = seconds


def client_options(url: str, token: str | None) -> dict[str, Any]:
    """Arguments for an httpx client. Raises BadSetting, whose message holds neither value."""
    token = (token or "").strip()
    try:
        address = httpx.URL(url if "://" in url else f"http://{url}")
        usable = (
            address.scheme in ("http", "https") and address.host and (address.port or 0) < 65536
        )
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise BadSetting("--url must be like http://127.0.0.1:8400")
    if not (token.isascii() and token.isprintable()):
        raise BadSetting("the token holds characters that no token has")
    return {
        "base_url": address,
        "headers": {"authorization": f"Bearer {token}"} if token else {},
        "timeout": TIMEOUT_SECONDS,
        # A proxy from the environment cannot reach this machine's loopback.
        "mounts": _NO_PROXY if _is_local(address.host) else None,
    }


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@contextmanager
def reaching(client: httpx.Client | httpx.AsyncClient) -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        address = client.base_url.copy_with(userinfo=b"")
        raise Unavailable(f"cannot reach {address}: {str(error) or type(error).__name__}") from None


def check(response: httpx.Response) -> None:
    """Raises Unavailable where trying again may help, and Failure where it will not."""
    status = response.status_code
    if response.is_success:
        return
    try:
        reason = json.decode(response.content, type=Error).message
    except (DecodeError, UnicodeDecodeError):
        reason = response.reason_phrase
    message = f"the server answered {status}: {reason}"
    if status == httpx.codes.GONE:
        raise CursorExpired(message)
    if status in (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS) or status >= 500:
        wait = response.headers.get("retry-after", "")
        raise Busy(message, float(wait) if wait.isdecimal() else 0)
    raise Failure(message)


def body_of(response: httpx.Response, kind: type[T]) -> T:
    check(response)
    try:
        return json.decode(response.content, type=kind)
    except (DecodeError, UnicodeDecodeError) as error:
        raise Failure(f"{response.url.host} does not answer as bluffwatch does: {error}") from None
