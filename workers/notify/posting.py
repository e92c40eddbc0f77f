"""One attempt to deliver a verdict, and what its answer means."""

import asyncio
import random
import re
import ssl
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple

import httpx
from msgspec import DecodeError, Struct, json

from bluffwatch.transport.backoff import backoff
from bluffwatch.workers.console.logs import redacted
from bluffwatch.workers.console.terminal import printable
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import Step, request_for

Result = Literal["delivered", "failed", "refused", "gone"]

MAX_RETRY_AFTER_SECONDS = 3600
# These are about the message, so the endpoint may well take others.
_REFUSALS = (400, 409, 413, 422)
_MAX_ANSWER_BYTES = 64 * 1024
_SLACK_REASON = re.compile(rb"[a-z_]{1,64}")


class Attempt(NamedTuple):
    result: Result
    detail: str
    # Set where the failure is the whole endpoint's: the least time to leave it alone.
    rest_seconds: float | None = None


def http_client() -> httpx.AsyncClient:
    """It trusts the system's certificates, and follows no redirect to where a secret might leak."""
    trusted = httpx.create_ssl_context()
    trusted.load_default_certs(ssl.Purpose.SERVER_AUTH)
    # A proxy from the environment cannot reach this machine's loopback.
    direct = {f"all://{host}": None for host in ("localhost", "127.0.0.1", "[::1]")}
    return httpx.AsyncClient(verify=trusted, timeout=None, limits=httpx.Limits(), mounts=direct)


async def post(
    client: httpx.AsyncClient,
    endpoint: Endpoint,
    verdict: bytes,
    step: Step = "tell",
    *,
    message_id: str | None = None,
    sample: bool = False,
) -> Attempt:
    body, headers = request_for(endpoint, verdict, step, message_id=message_id, sample=sample)
    attempt = None
    try:
        async with (
            asyncio.timeout(endpoint.timeout_seconds),
            client.stream("POST", endpoint.url, content=body, headers=headers) as response,
        ):
            attempt = _meaning(response)
            reason = _reason(endpoint, await _read(response))
    except TimeoutError:
        return attempt or Attempt("failed", f"no answer in {endpoint.timeout_seconds:g} s")
    except (httpx.HTTPError, OSError, ValueError) as error:
        rest = 0 if isinstance(error, httpx.ConnectError) else None
        return attempt or Attempt("failed", _describe(error), rest)
    if reason and attempt.result != "delivered":
        return attempt._replace(detail=f"{attempt.detail}: {reason}")
    return attempt


def _describe(error: Exception) -> str:
    return redacted(f"{type(error).__name__}: {error}".removesuffix(": "))[:200]


async def _read(response: httpx.Response) -> bytes:
    """A connection can be used again only once its answer has been read."""
    answer = b""
    async with aclosing(response.aiter_raw()) as chunks:  # type: ignore[type-var]
        async for chunk in chunks:
            answer += chunk
            if len(answer) > _MAX_ANSWER_BYTES:
                break
    return answer


class _PagerDutyError(Struct):
    message: str = ""
    errors: list[str] = []


def _reason(endpoint: Endpoint, answer: bytes) -> str:
    """Only what the service defines is kept: an error page may repeat the URL, which is secret."""
    if endpoint.format == "slack" and _SLACK_REASON.fullmatch(answer.strip()):
        return answer.strip().decode()
    if endpoint.format == "pagerduty":
        with suppress(DecodeError, UnicodeDecodeError):
            error = json.decode(answer, type=_PagerDutyError)
            return printable(redacted("; ".join(error.errors) or error.message))[:200]
    return ""


def _meaning(response: httpx.Response) -> Attempt:
    status = response.status_code
    detail = f"HTTP {status}"
    if response.is_success:
        return Attempt("delivered", detail)
    if status == 410:
        return Attempt("gone", detail)
    if status in _REFUSALS:
        return Attempt("refused", detail)
    if 300 <= status < 400:
        detail += ", a redirect, which is not followed"
    rest = _retry_after(response.headers.get("retry-after", ""))
    return Attempt("failed", detail, rest if rest or status == 429 else None)


def _retry_after(header: str) -> float:
    seconds = 0.0
    with suppress(ValueError, TypeError, OverflowError):
        if header.isdecimal():
            seconds = float(header)
        else:
            seconds = (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)


def retry_delay(failures: int, most: float) -> float:
    """About half a second after the first failure, and twice as long after each further one."""
    return backoff(failures, 0.25, most) * random.uniform(0.75, 1)
