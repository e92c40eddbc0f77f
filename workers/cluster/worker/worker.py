"""The worker: it connects, works on one assignment after another, and reconnects on outages."""

import asyncio
import logging
import signal
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from msgspec import structs

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.schemas.policy import Policy
from bluffwatch.transport.backoff import backoff
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.cluster.kafka.admin import Admin, Part, Topic, open_admin
from bluffwatch.workers.cluster.kafka.consumer import Assignment, OutOfRange, open_consumer
from bluffwatch.workers.cluster.kafka.errors import MixedReleases
from bluffwatch.workers.cluster.kafka.publisher import open_publisher
from bluffwatch.workers.cluster.kafka.topics import (
    LEDGER,
    ensure_topics,
    parts_of,
    topic_problems,
)
from bluffwatch.workers.cluster.redis.client import Client, connect_redis
from bluffwatch.workers.cluster.redis.owner import Fenced, statuses
from bluffwatch.workers.cluster.worker.deployment import Clients, confirm_deployment
from bluffwatch.workers.cluster.worker.loop import WorkLoop
from bluffwatch.workers.cluster.worker.pacing import BACKLOG_SIZE
from bluffwatch.workers.cluster.worker.switches import FirstPolicy, StatementSwitch
from bluffwatch.workers.cluster.worker.ticks import BrokerClock

_FIRST_RETRY_SECONDS = 0.25
_LONGEST_RETRY_SECONDS = 5.0
_RECOVERED_SECONDS = 30
_SHUTDOWN_SECONDS = 15
# A worker that was killed stays in the group until its session ends, which is sooner than this.
_OLD_MEMBER_SECONDS = 12
_LONGEST_GRACE_WAIT_SECONDS = 60
_POLL_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkerOptions:
    until_idle: bool = False
    # For topics that have to be created.
    partitions: int | None = None
    policy: Policy | None = None
    keep_statements: bool = True
    accept_recreated: tuple[str, ...] = ()


class _IdleWatch:
    """For `--until-idle`: the input is in the ledger, that is in Redis, and no grace runs."""

    def __init__(self) -> None:
        self._input_ends: dict[Part, int] | None = None
        self._ledger_ends: dict[Part, int] | None = None
        self._stored_at: float | None = None
        self._has_looked_again = False
        self._polled_at = float("-inf")

    async def mark_input(self, admin: Admin, topics: dict[str, Topic]) -> None:
        """Note where the input ends now. Later calls change nothing."""
        if self._input_ends is None:
            parts = parts_of(topics, INPUT_TOPICS)
            starts, ends = await admin.starts(parts), await admin.ends(parts)
            self._input_ends = {part: end for part, end in ends.items() if end > starts[part]}

    async def is_idle(self, admin: Admin, redis: Client, topics: dict[str, Topic]) -> bool:
        if self._input_ends is None or time.monotonic() - self._polled_at < _POLL_SECONDS:
            return False
        self._polled_at = time.monotonic()
        if self._ledger_ends is None:
            committed = await admin.committed(self._input_ends)
            for part, end in self._input_ends.items():
                if part not in committed or committed[part].offset < end:
                    return False
            self._ledger_ends = await admin.ends(parts_of(topics, [LEDGER]))
        grace_pending = False
        for number, status in enumerate(statuses(admin.settings, redis, topics[LEDGER].partitions)):
            if not status or status.rebuilding or status.offset < self._ledger_ends[LEDGER, number]:
                return False
            grace_pending |= status.grace_pending
        self._stored_at = self._stored_at or time.monotonic()
        if grace_pending and time.monotonic() - self._stored_at > _LONGEST_GRACE_WAIT_SECONDS:
            log.warning("a grace period has not ended; its verdict will come from the next worker")
            return True
        if grace_pending or self._has_looked_again:
            self._has_looked_again = False
            return not grace_pending
        # The fold may have appended events of its own meanwhile, such as those from spans.
        self._has_looked_again = True
        ends, self._ledger_ends = self._ledger_ends, await admin.ends(self._ledger_ends)
        return ends == self._ledger_ends


class Worker:
    def __init__(self, settings: Settings, options: WorkerOptions, observer: Observer) -> None:
        self._settings = settings
        self._options = options
        self._observer = observer
        policy = options.policy
        if policy and not options.keep_statements:
            policy = structs.replace(policy, store_statements=False)
        self._first_policy = FirstPolicy(settings, policy)
        self._switch = None if options.keep_statements else StatementSwitch()
        self._idle = _IdleWatch() if options.until_idle else None
        # It outlives each assignment, so that a rebalance during a jump is not taken in by it.
        self._clock = BrokerClock()
        self._stop = asyncio.Event()
        self._became_idle = False
        self._has_connected = False
        self._has_partitions = False

    def stop(self) -> None:
        """Ask `run` to store what it has, leave the group and return."""
        self._stop.set()

    async def run(self) -> None:
        """Raises Failure or LedgerError if it cannot start, or if retrying cannot help."""
        working = asyncio.ensure_future(self._work_and_reconnect())
        stopping = asyncio.ensure_future(self._stop.wait())
        try:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
            self._observer.ready("stopping")
            if self._has_partitions:
                await asyncio.wait([working], timeout=_SHUTDOWN_SECONDS)
        finally:
            stopping.cancel()
            working.cancel()
            await asyncio.wait([working])
        if not working.cancelled():
            working.result()
        if self._idle and not self._became_idle:
            raise Failure("stopped before all input was folded and stored")
        log.info("idle: all input is folded and stored" if self._idle else "stopped")

    @property
    def _done(self) -> bool:
        return self._stop.is_set() or self._became_idle

    async def _work_and_reconnect(self) -> None:
        # On an outage the worker leaves the group, so that a healthy one can take its partitions.
        failures, refused_since = 0, None
        while not self._done:
            began = time.monotonic()
            try:
                async with AsyncExitStack() as stack:
                    await self._work(await self._connect(stack))
            except Unavailable as trouble:
                if not self._has_connected:
                    raise
                is_mixed = isinstance(trouble, MixedReleases)
                refused_since = (refused_since or began) if is_mixed else None
                if refused_since and began - refused_since > _OLD_MEMBER_SECONDS:
                    raise Failure(str(trouble)) from None
                if time.monotonic() - began > _RECOVERED_SECONDS:
                    failures = 0
                pause = backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
                self._observer.ready(str(trouble))
                if not self._done:
                    log.warning("%s; trying again in %g s", trouble, pause)
                    await asyncio.sleep(pause)
                failures += 1

    async def _connect(self, stack: AsyncExitStack) -> Clients:
        settings, options = self._settings, self._options
        admin = await stack.enter_async_context(open_admin(settings))
        redis = stack.enter_context(connect_redis(settings))
        self._has_connected = True
        topics = await ensure_topics(admin, options.partitions)
        await self._check(admin, topics)
        deployment = await confirm_deployment(admin, redis, topics, options.accept_recreated)
        publisher = await stack.enter_async_context(open_publisher(settings))
        await self._first_policy.offer(redis, publisher)
        if self._idle:
            await self._idle.mark_input(admin, topics)
        consumer = await stack.enter_async_context(open_consumer(settings, BACKLOG_SIZE))
        return Clients(admin, redis, publisher, consumer, topics, deployment)

    async def _check(self, admin: Admin, topics: dict[str, Topic]) -> None:
        wanted, actual = self._options.partitions, topics[LEDGER].partitions
        if wanted not in (None, actual):
            raise Failure(
                f"--partitions is {wanted}, but {self._settings.topic(LEDGER)} has {actual}, and "
                "that cannot change: leave the flag out, or use a new --prefix"
            )
        problems = await topic_problems(admin, topics)
        if fatal := [problem.message for problem in problems if problem.fatal]:
            raise Failure(". ".join(fatal))
        for problem in problems:
            log.warning("%s", problem.message)

    async def _work(self, clients: Clients) -> None:
        while not self._done:
            assignment = await clients.consumer.next_assignment()
            if assignment is None:
                self._observer.ready("waiting for the group to share out partitions")
                await clients.check_topics()
                continue
            self._has_partitions = True
            try:
                while not self._done and not assignment.revoked.done():
                    await self._run_loop(clients, assignment)
            finally:
                assignment.release()
                self._has_partitions = False

    async def _run_loop(self, clients: Clients, assignment: Assignment) -> None:
        loop = WorkLoop(
            clients, assignment, self._observer, self._options.keep_statements, self._clock
        )
        try:
            await loop.load()
            owned = ", ".join(str(each.number) for each in loop.partitions) or "none"
            log.info("working; ledger partitions: %s", owned)
            self._observer.ready(None)
            while not self._done and not assignment.revoked.done():
                await loop.step()
                if loop.partitions:
                    self._first_policy.compare(loop.partitions[0].fold.header)
                if self._switch and not self._switch.is_done:
                    await self._switch.poll(clients)
                elif self._idle and await self._idle.is_idle(
                    clients.admin, clients.redis, clients.topics
                ):
                    self._became_idle = True
            await loop.finish()
        except (Fenced, OutOfRange) as reason:
            if isinstance(reason, Fenced):
                self._observer.commit_refused()
            log.warning("%s; loading again", reason)
            # Redis may have lost the state that made the worker look idle.
            self._became_idle = False
        else:
            return
        finally:
            # At once: a commit in the background could take state whose outputs were never sent.
            loop.drop()
        await asyncio.sleep(_FIRST_RETRY_SECONDS)


async def run_until_signalled(worker: Worker) -> None:
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, worker.stop)
    await worker.run()
