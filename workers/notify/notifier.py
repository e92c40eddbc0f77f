"""The notifier: start every dispatcher, watch them, and stop cleanly."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from bluffwatch.transport.errors import Failure
from bluffwatch.workers.backend.backend import Backend
from bluffwatch.workers.notify.dispatcher import Dispatcher
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import sample_verdict
from bluffwatch.workers.notify.metrics import NotifierMetrics
from bluffwatch.workers.notify.outbox import Outbox, open_database
from bluffwatch.workers.notify.posting import Attempt, http_client, post

_STOP_SECONDS = 5
_WATCH_SECONDS = 0.5

log = logging.getLogger(__name__)


def warn_of_unknown_teams(endpoints: Sequence[Endpoint], backend: Backend) -> None:
    """A mistyped team would page nobody. It is no error, as the policy may gain the team later."""
    named = [(each.name, team) for each in endpoints for team in each.teams if team]
    if not named:
        return
    # The dispatchers report a source that cannot be reached.
    with suppress(Failure), backend.fleet() as fleet:
        known = fleet.policy().policy.teams
        for name, team in named:
            if team not in known:
                log.warning("endpoint %s: the policy has no team %r", name, team)


def run_notifier(
    endpoints: Sequence[Endpoint],
    backend: Backend,
    state: Path,
    metrics: NotifierMetrics,
    *,
    until_idle: bool,
) -> None:
    """Until SIGTERM or SIGINT, or with `until_idle` until all that was there is delivered."""
    with open_database(state) as db:
        try:
            lock = FileLock(f"{state}.lock", timeout=0).acquire()
        except Timeout:
            raise Failure(
                f"another notifier is using {state}: stop it, or give another --notify-state"
            ) from None
        with lock:
            dispatchers = [Dispatcher(Outbox(db, endpoint), metrics) for endpoint in endpoints]
            log.info("notifying %s", ", ".join(each.name for each in dispatchers) or "no endpoint")
            backend.run(_run(dispatchers, backend, metrics, until_idle))
            log.info("stopped")


async def _run(
    dispatchers: list[Dispatcher], backend: Backend, metrics: NotifierMetrics, until_idle: bool
) -> None:
    watching = asyncio.create_task(_watch(dispatchers, metrics, until_idle))
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):  # Windows
            asyncio.get_running_loop().add_signal_handler(number, watching.cancel)
    async with http_client() as client:
        reading = (each.collect(backend, await_backend=not until_idle) for each in dispatchers)
        readers = [asyncio.create_task(each) for each in reading]
        senders = [asyncio.create_task(each.deliver(client)) for each in dispatchers]
        tasks = [watching, *readers, *senders]
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for dispatcher in dispatchers:
            dispatcher.stop()
        await asyncio.wait(senders or ended, timeout=_STOP_SECONDS)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in ended:
        if not task.cancelled():
            task.result()


async def _watch(dispatchers: list[Dispatcher], metrics: NotifierMetrics, until_idle: bool) -> None:
    while True:
        metrics.health.progressed()
        busy, undelivered = False, []
        for dispatcher in dispatchers:
            backlog, disabled = dispatcher.outbox.backlog(), dispatcher.outbox.disabled
            metrics.waiting(dispatcher.name, backlog, disabled)
            if disabled:
                undelivered += [dispatcher.name] if backlog.queued else []
            else:
                busy |= backlog.queued > 0 or not dispatcher.caught_up
        if until_idle and not busy:
            if undelivered:
                raise Failure(f"verdicts wait for {', '.join(undelivered)}, disabled by a 410")
            return
        await asyncio.sleep(_WATCH_SECONDS)


async def send_samples(endpoints: Sequence[Endpoint]) -> list[Attempt]:
    """One attempt each, whatever the filters say. No position moves."""
    async with http_client() as client:
        return await asyncio.gather(*(_send_sample(client, endpoint) for endpoint in endpoints))


async def _send_sample(client: httpx.AsyncClient, endpoint: Endpoint) -> Attempt:
    # PagerDuty drops an end that has no start, and nobody would see the test.
    if endpoint.format == "pagerduty":
        attempt = await post(client, endpoint, sample_verdict("firing"), sample=True)
        if attempt.result != "delivered":
            return attempt
    return await post(client, endpoint, sample_verdict(), sample=True)
