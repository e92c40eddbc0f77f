"""One endpoint's two loops: one fills its outbox, one sends. Endpoints run independently."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, suppress

import httpx

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.transport.errors import CursorExpired, Failure, Unavailable
from bluffwatch.workers.backend.backend import Backend, VerdictBatch
from bluffwatch.workers.notify.messages import read_notice
from bluffwatch.workers.notify.metrics import NotifierMetrics
from bluffwatch.workers.notify.outbox import Outbox, Queued
from bluffwatch.workers.notify.positions import begin_again, records_in, resume
from bluffwatch.workers.notify.posting import Attempt, post, retry_delay

# Past this, reading pauses and the rest waits in the backend.
MAX_QUEUED = 100_000
_MAX_PAUSE_SECONDS = 30
_MAX_REST_SECONDS = 300
_LOOK_SECONDS = 0.5
_SLOW_SECONDS = 1.0
# While one answer is slow, others probably will be, and are given only this long.
_SLOW_AGAIN_SECONDS = 0.05
_MAX_IN_FLIGHT = 64
_FAILURES_OF_AN_OUTAGE = 8

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, outbox: Outbox, metrics: NotifierMetrics) -> None:
        self.outbox = outbox
        self.name = outbox.endpoint.name
        self.caught_up = False
        self.stopping = False
        self._metrics = metrics
        self._log = logging.LoggerAdapter(log, {"endpoint": self.name})
        self._wake = asyncio.Event()
        self._ever_read = False
        # Since the last delivery.
        self._failures = 0
        self._rest_until = self._retry_at = 0.0

    async def collect(self, backend: Backend, *, await_backend: bool) -> None:
        """Read until cancelled. Raises Failure only if the settings have never worked."""
        failures = 0
        while True:
            try:
                async for _ in self._batches(backend):
                    failures = 0
            except Failure as error:
                if not (self._ever_read or (await_backend and isinstance(error, Unavailable))):
                    raise
                failures += 1
                self.caught_up = False
                self._metrics.reading(self.name, str(error))
                self._log.warning("cannot read verdicts: %s", error)
            await asyncio.sleep(retry_delay(failures, _MAX_PAUSE_SECONDS / 3))
            while self.outbox.backlog().queued > MAX_QUEUED:  # noqa: ASYNC110
                await asyncio.sleep(_LOOK_SECONDS)

    async def _batches(self, backend: Backend) -> AsyncIterator[None]:
        """It ends only when the queue is full."""
        outbox = self.outbox
        if outbox.cursor is None and outbox.learning:
            await begin_again(backend, outbox)
        while True:
            try:
                async with aclosing(resume(backend, outbox.cursor)) as batches:
                    async for batch in batches:
                        self._take(batch)
                        yield
                        if batch.caught_up and outbox.learning:
                            break
                        if batch.verdicts and outbox.backlog().queued > MAX_QUEUED:
                            self.caught_up = False
                            return
            except CursorExpired as reason:
                self._log.warning("it will send what differs from the alerts it holds: %s", reason)
            self.caught_up = False
            await begin_again(backend, outbox)

    def _take(self, batch: VerdictBatch) -> None:
        outbox = self.outbox
        if batch.verdicts or batch.cursor != outbox.cursor:
            records = list(records_in(batch.verdicts))
            verdicts = [
                (read_notice(data), data) for each, data in records if type(each) is Verdict
            ]
            outbox.take(verdicts, batch.cursor, restated=len(verdicts) < len(records))
        self._wake.set()
        self._ever_read, self.caught_up = True, batch.caught_up and not outbox.learning
        self._metrics.reading(self.name, None)

    async def deliver(self, client: httpx.AsyncClient) -> None:
        """Send until `stop`, which lets the requests in flight end.

        Verdicts go one at a time, but a slow answer is not waited for: its peer alone is held up.
        """
        outbox = self.outbox
        outbox.retry_now()
        if outbox.disabled:
            self._log.warning("disabled by a 410: change its URL, or run `notify --enable`")
        sending: dict[int, asyncio.Task[None]] = {}
        try:
            while not self.stopping:
                self._wake.clear()
                for number in [number for number, task in sending.items() if task.done()]:
                    sending.pop(number).result()
                if (rest := self._rest_until - time.monotonic()) > 0:
                    await self._nap(rest)
                elif queued := self._next(sending):
                    is_slow = sending or queued.attempts
                    patience = _SLOW_AGAIN_SECONDS if is_slow else _SLOW_SECONDS
                    self._rest(outbox.endpoint.spacing_seconds)
                    sending[queued.id] = task = asyncio.create_task(self._send(client, queued))
                    task.add_done_callback(lambda _: self._wake.set())
                    await asyncio.wait([task], timeout=patience)
                else:
                    await self._nap(_LOOK_SECONDS)
            await asyncio.gather(*sending.values())
        finally:
            for task in sending.values():
                task.cancel()

    def _next(self, sending: Collection[int]) -> Queued | None:
        """Retries get only half of the places, so that a new verdict always finds one soon."""
        if self.outbox.disabled or len(sending) >= _MAX_IN_FLIGHT:
            return None
        may_retry = len(sending) < _MAX_IN_FLIGHT // 2 and time.monotonic() >= self._retry_at
        return self.outbox.next(sending, retries=may_retry)

    async def _send(self, client: httpx.AsyncClient, queued: Queued) -> None:
        outbox = self.outbox
        attempt = await post(
            client, outbox.endpoint, queued.verdict, queued.step, message_id=queued.message_id
        )
        self._metrics.attempted(self.name, attempt.result)
        self._rest(outbox.endpoint.spacing_seconds)
        if attempt.result == "delivered":
            self._failures = self._retry_at = 0
            outbox.delivered(queued)
            self._log.debug("delivered a verdict about %s", queued.peer_id)
        elif attempt.result == "gone":
            outbox.failed(queued, 0, attempt.detail, refused=False)
            outbox.set_disabled(True)
            self._log.error("disabled, as it answered %s; its verdicts are kept", attempt.detail)
        else:
            self._failed(queued, attempt)

    def _failed(self, queued: Queued, attempt: Attempt) -> None:
        self._failures += 1
        self._log.warning(
            "attempt %d for a verdict about %s %s: %s",
            *(queued.attempts + 1, queued.peer_id, attempt.result, attempt.detail),
        )
        refused, own_rest = attempt.result == "refused", 0.0
        if attempt.rest_seconds is not None:
            self._rest(max(attempt.rest_seconds, retry_delay(self._failures, _MAX_PAUSE_SECONDS)))
        else:
            longest = _MAX_REST_SECONDS if refused else _MAX_PAUSE_SECONDS
            own_rest = retry_delay(queued.attempts + 1, longest)
            # While everything fails, a long queue must not become a flood of retries.
            if self._failures > _FAILURES_OF_AN_OUTAGE:
                self._retry_at = time.monotonic() + _SLOW_SECONDS
        self.outbox.failed(queued, own_rest, attempt.detail, refused=refused)

    def _rest(self, seconds: float) -> None:
        self._rest_until = max(self._rest_until, time.monotonic() + seconds)

    async def _nap(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wake.wait()

    def stop(self) -> None:
        self.stopping = True
        self._wake.set()
