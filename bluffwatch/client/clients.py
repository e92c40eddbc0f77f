"""The blocking client and the async one. They differ only in the calls that wait."""

import asyncio
import os
from functools import cached_property
from typing import Any, Self, TypeVar, Unpack

import httpx
from msgspec import json

from bluffwatch.client import questions
from bluffwatch.client.packing import Packer
from bluffwatch.client.questions import Question, Votes
from bluffwatch.client.sending import ClaimFields, Sender, encode_event
from bluffwatch.schemas.consensus import Consensus
from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.outputs import Assessment, unreachable
from bluffwatch.schemas.reports.reviews import Review
from bluffwatch.transport import http
from bluffwatch.transport.errors import Unavailable

T = TypeVar("T")

FLUSH_SECONDS = 30.0
_INTERRUPTED_SECONDS = 1.0
_VOTES_SECONDS = 10.0
_VOTES_WAIT = "this client still holds undelivered events, and some may be votes on the question"


def _patience(error: type[BaseException] | None) -> float:
    """How long the end of a `with` block waits. Ctrl-C and cancellation should be prompt."""
    interrupted = error and issubclass(error, KeyboardInterrupt | asyncio.CancelledError)
    return _INTERRUPTED_SECONDS if interrupted else FLUSH_SECONDS


class _Asker(Sender):
    def _options(self) -> dict[str, Any]:
        return http.client_options(self._address.require_url(), self._address.settings.token)

    def _escalate(self, claim: dict[str, Any], error: Unavailable) -> Assessment:
        """The claim is recorded later, marked so that the server cannot count it as approved."""
        self._queue.reporter.warn("a claim is escalated: %s", error)
        self._send("claim", {**claim, "decide": True, "escalated": True})
        stated = json.decode(encode_event("claim", claim), type=Claim)
        return unreachable(stated.peer_id, stated.claim_id, stated.confidence, stated.critical)


class Client(_Asker):
    """Safe to share between threads, and to use after a fork."""

    @cached_property
    def _connections(self) -> dict[int, httpx.Client]:
        """By process: over a shared connection, one would read another's answer."""
        return {}

    def _ask(self, question: Question[T]) -> T:
        if (client := self._connections.get(os.getpid())) is None:
            client = self._connections.setdefault(os.getpid(), httpx.Client(**self._options()))
        with http.reaching(client):
            response = client.request(**question.request)
            if http.renew_token(client, response, self._address.read_token):
                response = client.request(**question.request)
        return http.body_of(response, question.answer)

    def assess(
        self, peer_id: str, confidence: float | None, **fields: Unpack[ClaimFields]
    ) -> Assessment:
        """What to believe when this peer states this confidence. Nothing is recorded.

        Raises Unavailable or Failure rather than guess.
        """
        return self._ask(questions.assess(peer_id, confidence, fields))

    def decide(
        self,
        confidence: float | None,
        statement: str | None = None,
        *,
        claim_id: str | None = None,
        peer_id: str | None = None,
        **fields: Unpack[ClaimFields],
    ) -> Assessment:
        """Record a claim, and say whether to act on it. With no answer, it is `escalate`.

        Raises Failure if the claim or the token is refused.
        """
        claim = self._claim(confidence, statement, claim_id, peer_id, fields)
        try:
            return self._ask(questions.decide(claim, Packer(self._key)))
        except Unavailable as error:
            return self._escalate(claim, error)

    def consensus(self, question_id: str | None = None, *, votes: Votes | None = None) -> Consensus:
        """Which answer to believe, among a question's claims or the votes given."""
        if question_id is not None and not self._wait_for_events(_VOTES_SECONDS):
            raise Unavailable(_VOTES_WAIT)
        return self._ask(questions.consensus(question_id, votes))

    def reviews(self, limit: int = 100, peer_id: str | None = None) -> list[Review]:
        """The claims that wait for a spot check, oldest first. `resolve` answers one."""
        return self._ask(questions.reviews(limit, peer_id)).reviews

    def flush(self, timeout: float | None = FLUSH_SECONDS) -> bool:
        """Wait for the events so far. True only if all since the last flush have been stored."""
        return self._wait_for_events(timeout) and not self._queue.reporter.has_new_problems()

    def _wait_for_events(self, seconds: float | None) -> bool:
        flush = self._queue.when_flushed()
        try:
            return flush.result(seconds)
        except TimeoutError:
            return False
        finally:
            flush.cancel()

    def close(self, timeout: float | None = FLUSH_SECONDS) -> bool:
        """Flush, and leave what is still undelivered in the spool."""
        queue = self._queue
        try:
            flushed = self.flush(timeout)
        finally:
            queue.close()
            if client := self._connections.pop(os.getpid(), None):
                client.close()
        if flushed:
            queue.join()
        return flushed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.close(_patience(error))


class AsyncClient(_Asker):
    """As `Client`. Sending never waits, so only the calls that return an answer are awaited."""

    @cached_property
    def _connections(self) -> dict[tuple[int, asyncio.AbstractEventLoop], httpx.AsyncClient]:
        """By process and event loop, since a connection belongs to one of each."""
        return {}

    async def _ask(self, question: Question[T]) -> T:
        here = (os.getpid(), asyncio.get_running_loop())
        if (client := self._connections.get(here)) is None:
            for key in list(self._connections):
                if key[1].is_closed():
                    self._connections.pop(key, None)
            client = self._connections[here] = httpx.AsyncClient(**self._options())
        with http.reaching(client):
            response = await client.request(**question.request)
            if http.renew_token(client, response, self._address.read_token):
                response = await client.request(**question.request)
        return http.body_of(response, question.answer)

    async def assess(
        self, peer_id: str, confidence: float | None, **fields: Unpack[ClaimFields]
    ) -> Assessment:
        return await self._ask(questions.assess(peer_id, confidence, fields))

    async def decide(
        self,
        confidence: float | None,
        statement: str | None = None,
        *,
        claim_id: str | None = None,
        peer_id: str | None = None,
        **fields: Unpack[ClaimFields],
    ) -> Assessment:
        claim = self._claim(confidence, statement, claim_id, peer_id, fields)
        try:
            return await self._ask(questions.decide(claim, Packer(self._key)))
        except Unavailable as error:
            return self._escalate(claim, error)

    async def consensus(
        self, question_id: str | None = None, *, votes: Votes | None = None
    ) -> Consensus:
        if question_id is not None and not await self._wait_for_events(_VOTES_SECONDS):
            raise Unavailable(_VOTES_WAIT)
        return await self._ask(questions.consensus(question_id, votes))

    async def reviews(self, limit: int = 100, peer_id: str | None = None) -> list[Review]:
        return (await self._ask(questions.reviews(limit, peer_id))).reviews

    async def flush(self, timeout: float | None = FLUSH_SECONDS) -> bool:  # noqa: ASYNC109
        return await self._wait_for_events(timeout) and not self._queue.reporter.has_new_problems()

    async def _wait_for_events(self, seconds: float | None) -> bool:
        flush = self._queue.when_flushed()
        try:
            if not flush.done():
                await asyncio.wait_for(asyncio.wrap_future(flush), seconds)
        except TimeoutError:
            return False
        return flush.result()

    async def close(self, timeout: float | None = FLUSH_SECONDS) -> bool:  # noqa: ASYNC109
        try:
            return await self.flush(timeout)
        finally:
            self._queue.close()
            if client := self._connections.pop((os.getpid(), asyncio.get_running_loop()), None):
                await client.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error: type[BaseException] | None, *_: object) -> None:
        await self.close(_patience(error))
