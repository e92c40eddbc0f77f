"""A cluster's backend: Kafka and Redis. It keeps nothing itself, so any number may run."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    AsyncExitStack,
    aclosing,
    asynccontextmanager,
    closing,
    nullcontext,
    suppress,
)
from functools import cached_property
from typing import get_args

from msgspec import DecodeError, Struct, json

from bluffwatch.schemas.events import Event
from bluffwatch.schemas.outputs import Cause, OutputTopic, Rejection
from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.streams.intake.ledger import LedgerRecord
from bluffwatch.streams.intake.rejections import without_statements
from bluffwatch.transport.errors import CursorExpired, Failure, Unavailable
from bluffwatch.transport.kafka import in_send_order
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.backend.backend import DirectBackend, Item
from bluffwatch.workers.backend.cursors import Bounds, Cursor
from bluffwatch.workers.backend.server import ServerOptions
from bluffwatch.workers.backend.state import PartitionCopy
from bluffwatch.workers.backend.submission import Outgoing, Submission
from bluffwatch.workers.cluster.kafka.admin import Admin, open_admin
from bluffwatch.workers.cluster.kafka.reading import Message, read_ledger, read_topic, topic_bounds
from bluffwatch.workers.cluster.kafka.sender import EventSender
from bluffwatch.workers.cluster.kafka.topics import LEDGER
from bluffwatch.workers.cluster.redis.client import Client, connect_redis, require_primary
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.metrics import catalogue
from bluffwatch.workers.metrics.health import Health, ProcessMetrics

log = logging.getLogger(__name__)

CHECK_SECONDS = 2
# How long `verdicts_stored` waits for stored state to catch up with the verdict topic.
CATCH_UP_SECONDS = 5


class _Sent(Struct):
    sender_id: str | None = None


class ClusterBackend(DirectBackend):
    """It connects at first use. Only reading state needs Redis, and that needs no Kafka."""

    name = "cluster"
    folds = False
    # Each has connections to Kafka of its own.
    max_followers = 200

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.on_refused: Callable[[Rejection], None] = lambda _: None
        self._settings = settings
        self._sender = EventSender(settings)
        # Rejections have their own sender, so that its failure never interrupts events.
        self._reporter = EventSender(settings)
        self._admin: Admin | None = None
        self._connection = AsyncExitStack()
        self._connecting = asyncio.Lock()

    @cached_property
    def _state(self) -> RedisState:
        return self._resources.enter_context(closing(RedisState(self._settings)))

    def send(self, events: Sequence[Outgoing]) -> list[Rejection]:
        self.run(self._produce((event, data or json.encode(event)) for event, data in events))
        return []

    async def _produce(self, events: Iterable[tuple[Event, bytes]]) -> None:
        for topic, records in in_send_order(events):
            await self._sender.send(topic, records)

    async def append(self, submission: Submission) -> list[Rejection]:
        await self._produce((each.event, each.data) for each in submission.events)
        for each in submission.refused:
            self.on_refused(each)
        if submission.refused and not await asyncio.to_thread(self._keeps_statements):
            for each in submission.refused:
                each.payload = without_statements(each.payload.encode()).decode()
        try:
            refused = [(None, json.encode(each)) for each in submission.refused]
            await self._reporter.send("rejected", refused)  # type: ignore[arg-type]
        except Failure as failure:
            # The receipt tells their sender, and the rest are durable already.
            log.warning("cannot publish rejections: %s", failure)
        return []

    def _keeps_statements(self) -> bool:
        """False while the policy cannot be read."""
        with suppress(Failure, LedgerError):
            return self.policy().store_statements
        return False

    def state(self) -> AbstractContextManager[RedisState]:
        return nullcontext(self._state)

    def revision(self) -> list[tuple[str, int]]:
        statuses = map(self._state.status, range(self._state.partitions))
        return [(status.ledger_id, status.offset) for status in statuses]

    async def verdicts_stored(self) -> Cursor:
        # A verdict is published before its state is stored. So read the verdicts' end, then the
        # ledger's end, and wait for the state to reach that: it then reflects all those verdicts.
        verdicts = await self.bounds("verdicts")
        ledger = await self.bounds(LEDGER)
        caught_up = await asyncio.to_thread(self._await_state, ledger.end.offsets)
        return verdicts.end if caught_up else verdicts.start

    def _await_state(self, ends: Sequence[int]) -> bool:
        deadline = time.monotonic() + CATCH_UP_SECONDS
        for partition, end in enumerate(ends):
            while self._state.status(partition).offset < end:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.05)
        return True

    def require_verdicts(self) -> None:
        self._settings.require("kafka")

    async def bounds(self, topic: str) -> Bounds:
        async with self._connecting:
            if self._admin is None:
                self._admin = await self._connection.enter_async_context(open_admin(self._settings))
            admin = self._admin
        try:
            found = (await admin.describe([topic])).get(topic)
            if found is not None:
                parts = [(topic, partition) for partition in range(found.partitions)]
                starts, ends = await asyncio.gather(admin.starts(parts), admin.ends(parts))
                return Bounds.of(found.id, [(starts[part], ends[part]) for part in parts])
        except Failure:
            if self._admin is admin:
                self._admin = None
                await self._connection.pop_all().aclose()
            raise
        name = self._settings.topic(topic)
        raise Unavailable(f"Kafka has no topic {name}: check --prefix, or start a worker")

    async def outputs(
        self, topic: OutputTopic, start: Cursor, owner: str | None = None, *, raw: bool = False
    ) -> AsyncGenerator[list[Item], None]:
        def body(message: Message) -> bytes | None:
            return message.value if raw and owner is None else _body(topic, message, owner)

        first = dict(enumerate(start.offsets))
        async with aclosing(read_topic(self._settings, topic, first, follow=True)) as batches:
            await anext(batches)
            async for batch in batches:
                if any(each.offset < first.get(each.partition, each.offset + 1) for each in batch):
                    raise CursorExpired("the topic has been made anew, or has gained partitions")
                items = [Item(each.partition, each.offset, body(each)) for each in batch]
                batch.clear()  # Its reader would keep it for as long as the items wait.
                yield items

    @property
    def partitions(self) -> int:
        return len(self.run(topic_bounds(self._settings, LEDGER)))

    def ledger(self, partition: int, start: int, end: int | None) -> Iterator[list[LedgerRecord]]:
        return self._blocking(read_ledger(self._settings, partition, start, end))

    def copy(self, partition: int) -> PartitionCopy:
        return self._state.copy(partition)

    def keeps_every_verdict(self) -> bool:
        bounds = self.run(topic_bounds(self._settings, "verdicts"))
        return all(first == 0 for first, _ in bounds.values())

    @cached_property
    def _redis(self) -> Client:
        return self._resources.enter_context(connect_redis(self._settings))

    def _check_redis(self) -> None:
        require_primary(self._settings, self._redis)
        self.revision()

    async def keep_checking(self, health: Health) -> None:
        while True:
            try:
                await asyncio.gather(self.bounds(LEDGER), asyncio.to_thread(self._check_redis))
            except (Failure, LedgerError) as failure:
                health.obstructed(str(failure))
                await asyncio.sleep(CHECK_SECONDS / 4)
            else:
                health.obstructed(None)
                health.progressed()
                await asyncio.sleep(CHECK_SECONDS)

    async def disconnect(self) -> None:
        await super().disconnect()
        await self._sender.close()
        await self._reporter.close()
        await self._connection.aclose()


def _body(topic: OutputTopic, message: Message, owner: str | None) -> bytes | None:
    """The message as one line of JSON. None if it is not JSON, or does not belong to `owner`."""
    if owner is not None and topic != "rejected" and message.key != owner.encode():
        return None
    try:
        sender_id = json.decode(message.value, type=_Sent).sender_id
    except (DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if owner is not None and topic == "rejected" and sender_id != owner:
        return None
    return message.value.replace(b"\n", b" ").replace(b"\r", b" ")


@asynccontextmanager
async def serve_cluster(
    settings: Settings, options: ServerOptions, metrics: ProcessMetrics
) -> AsyncIterator[ClusterBackend]:
    """It starts even while Kafka or Redis is down, and says so on /readyz."""
    settings.require("kafka")
    if not options.keep_statements:
        raise BadSetting("in front of a cluster, --drop-statements belongs to `worker`")
    if settings.policy:
        log.warning(
            "%s is ignored: a cluster takes its first policy from a worker", settings.policy
        )
    settings.require("redis")
    # No worker sees the events that are refused here, so the server counts them.
    rejected = catalogue.REJECTED.counter(metrics.registry)
    for cause in get_args(Cause):
        rejected.labels(cause)
    with ClusterBackend(settings) as backend:
        backend.on_refused = lambda each: rejected.labels(each.cause).inc()
        checking = asyncio.create_task(backend.keep_checking(metrics.health))
        try:
            yield backend
        finally:
            checking.cancel()
            await asyncio.wait([checking])
            await backend.disconnect()
