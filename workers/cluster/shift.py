"""A worker's work on one assignment of partitions, from loading them to handing them back.

What makes it safe to die at any point is the order of three steps:

1. A turn routes input and folds the ledger, and ends when Kafka has acknowledged all that it made.
2. Only between turns is state committed to Redis, with its ledger offset.
3. Offsets go to Kafka last: for input, what the ledger has; for the ledger, what Redis has.
"""

import logging
import time
from dataclasses import dataclass

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.streams.intake import Intake, tick_record
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.cluster.admin import Admin, Part, Topic
from bluffwatch.workers.cluster.clock import BrokerClock, TickSchedule
from bluffwatch.workers.cluster.feed import Assignment, Batch, Feed
from bluffwatch.workers.cluster.identity import keep_on_record
from bluffwatch.workers.cluster.inputs import Inputs, input_positions
from bluffwatch.workers.cluster.layout import Deployment
from bluffwatch.workers.cluster.outbox import Outbox
from bluffwatch.workers.cluster.partition import OwnedPartition, load_partitions
from bluffwatch.workers.cluster.publisher import Publisher, Record
from bluffwatch.workers.cluster.redis_client import Client
from bluffwatch.workers.cluster.store import statuses
from bluffwatch.workers.cluster.topics import CONTROL, LEDGER, parts_of
from bluffwatch.workers.telemetry import Observer

COMMIT_SECONDS = 1.0
# A commit rewrites every peer that changed, so under a backlog it pays to make fewer.
BACKLOG_COMMIT_SECONDS = 5.0
# How many cells a worker's folds may hold before one of them commits early.
MAX_LOADED_CELLS = 200_000
# A turn of this many records or entries shows a backlog.
_BACKLOG = 2000

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Links:
    """A worker's connections, and what it learnt when it made them."""

    admin: Admin
    redis: Client
    publisher: Publisher
    feed: Feed
    topics: dict[str, Topic]
    deployment: Deployment

    async def check_topics(self) -> None:
        now = await self.admin.describe(self.topics)
        for name, topic in self.topics.items():
            if name not in now or (now[name].id, now[name].partitions) != (
                topic.id,
                topic.partitions,
            ):
                raise Unavailable(f"the topic {self.admin.settings.topic(name)} has changed")


class Shift:
    """After any exception it must be dropped, and a new one loaded."""

    def __init__(
        self, links: Links, assignment: Assignment, observer: Observer, keep_statements: bool
    ) -> None:
        self._links = links
        self._assignment = assignment
        self._observer = observer
        self._intake = Intake(links.deployment.partitions, keep_statements)
        self._all_inputs = parts_of(links.topics, INPUT_TOPICS)
        self._inputs = Inputs(self._intake, links.deployment, {})
        self.partitions: list[OwnedPartition] = []
        self._clock = BrokerClock()
        self._schedule = TickSchedule(time.monotonic())
        self._committed: dict[Part, int] = {}
        # Other inputs wait until control has been taken in up to here.
        self._control_end = 0
        self._next_round = 0.0

    async def load(self) -> None:
        links, parts = self._links, self._assignment.parts
        admin, deployment = links.admin, links.deployment
        await links.check_topics()
        numbers = [number for name, number in parts if name == LEDGER]
        owned = await load_partitions(admin, links.redis, deployment, numbers, self._observer)
        inputs = [part for part in parts if part[0] != LEDGER]
        positions = await input_positions(admin, deployment, inputs)
        self._inputs = Inputs(self._intake, deployment, positions)
        self.partitions = owned
        for partition in owned:
            if partition.rebuilding:
                log.info("partition %d is catching up from the ledger", partition.number)
            self._observer.rebuilding(partition.number, partition.rebuilding)
            self._observer.partition_gained(partition.number, partition.fold)
        await self._ask_the_time()
        control_end = (await admin.ends([CONTROL]))[CONTROL]
        if control_end > (await admin.starts([CONTROL]))[CONTROL]:
            self._control_end = control_end
        held = [part for part in inputs if part != CONTROL and self._control_end]
        places = positions | {(LEDGER, each.number): each.position for each in owned}
        await links.feed.read_from(places, paused=held)

    async def step(self) -> None:
        """Fetch a batch, see it through, and do what has come due."""
        if self._control_end:
            await self._release_inputs_after_control()
        batch = await self._links.feed.fetch(self._assignment)
        if batch is None:
            return
        size = await self._turn(batch)
        self._commit_due(size)
        if time.monotonic() >= self._next_round:
            await self._round()
            self._next_round = time.monotonic() + COMMIT_SECONDS
        elif not size:
            await self.commit_offsets()
        self._observer.progressed()

    async def finish(self) -> None:
        """Store everything, so that the next owner repeats nothing."""
        for partition in self.partitions:
            if partition.has_changes:
                partition.commit()
        await self.commit_offsets()

    def drop(self) -> None:
        for partition in self.partitions:
            self._observer.partition_lost(partition.number)
        self._observer.lag_forgotten()

    async def _release_inputs_after_control(self) -> None:
        """So that a policy, key or grant that was sent before a backlog applies to all of it."""
        positions = self._inputs.positions
        if CONTROL in positions:
            await self.commit_offsets()
            taken = positions[CONTROL]
        else:
            committed = await self._links.admin.committed([CONTROL])
            taken = committed[CONTROL].offset if committed else 0
        if taken >= self._control_end:
            self._control_end = 0
            await self._links.feed.read_from(positions)

    async def _turn(self, batch: Batch) -> int:
        """Returns its size, in records read or entries folded."""
        outbox = Outbox(self._links.admin.settings, self._links.topics)
        for topic, routed in self._inputs.take(batch, self._clock.passed):
            outbox.add_routed(topic, routed)
        entries, arrivals = 0, []
        for partition in self.partitions:
            part = (LEDGER, partition.number)
            if batch.positions[part] > partition.position:
                folded = partition.apply(batch.records.get(part, ()), batch.positions[part])
                outbox.add_outputs(folded.outputs)
                arrivals += folded.arrivals
                entries += folded.entries
        await self._send(outbox.records)
        outbox.report(self._observer)
        self._observer.folded(entries)
        for appended, events in arrivals:
            self._observer.latency(self._clock.seconds_since(appended), events)
        return max(entries, sum(map(len, batch.records.values())))

    async def _send(self, records: dict[Part, list[Record]]) -> None:
        if records:
            appended = await self._links.publisher.send(records)
            self._clock.learn(time for (name, _), time in appended.items() if name == LEDGER)

    def _commit_due(self, size: int) -> None:
        changed = [each for each in self.partitions if each.has_changes]
        interval = BACKLOG_COMMIT_SECONDS if size >= _BACKLOG else COMMIT_SECONDS if size else 0.0
        now = time.monotonic()
        due = [each for each in changed if now - each.committed_at >= interval]
        due.sort(key=lambda each: each.committed_at)
        # While events are arriving live, one commit a turn keeps each pause short.
        for partition in due:
            late = now - partition.committed_at >= 2 * COMMIT_SECONDS
            if partition is due[0] or late or not 0 < size < _BACKLOG:
                partition.commit()
        while sum(len(each.fold.cells.loaded) for each in changed) > MAX_LOADED_CELLS:
            max(changed, key=lambda each: len(each.fold.cells.loaded)).commit()

    async def commit_offsets(self) -> None:
        offsets = self._inputs.positions | {
            (LEDGER, each.number): max(each.store.offset, each.published)
            for each in self.partitions
        }
        moved = {part: at for part, at in offsets.items() if self._committed.get(part) != at}
        if moved and await self._links.feed.commit(moved, self._links.deployment.encode().decode()):
            self._committed |= moved

    async def _round(self) -> None:
        """Once a second: offsets, the checks that an idle worker would miss, lag, and ticks."""
        links, settings = self._links, self._links.admin.settings
        await links.check_topics()
        await self.commit_offsets()
        for partition in self.partitions:
            partition.store.check()
        keep_on_record(settings, links.redis, links.deployment)
        positions = self._inputs.positions | {
            (LEDGER, each.number): each.position for each in self.partitions
        }
        ends = await links.admin.ends({*self._all_inputs, *positions})
        for part, position in positions.items():
            self._observer.lag(*part, max(0, ends[part] - position))
        stored = statuses(settings, links.redis, links.deployment.partitions)
        grace_pending = any(status and status.grace_pending for status in stored)
        input_size = sum(ends[part] for part in self._all_inputs)
        if self._schedule.is_due(time.monotonic(), input_size, grace_pending):
            await self._tick()

    async def _tick(self) -> None:
        if not self._inputs.positions:
            return
        if self._clock.age > COMMIT_SECONDS / 2:
            await self._ask_the_time()
        # The time first: an end that is learnt later covers all that was appended before it.
        passed = self._clock.passed
        ticks = self._inputs.ticks(passed, await self._links.admin.ends(self._inputs.positions))
        if ticks:
            partitions = self._links.deployment.partitions
            record = tick_record(ticks, len(self._all_inputs), partitions)
            await self._send({(LEDGER, number): [(None, record)] for number in range(partitions)})

    async def _ask_the_time(self) -> None:
        """The broker tells its time only by stamping a record, so append an empty one."""
        empty = tick_record([], 0, self._links.deployment.partitions)
        number = self.partitions[0].number if self.partitions else 0
        await self._send({(LEDGER, number): [(None, empty)]})
