"""A worker's loop over one assignment of partitions, from loading them to handing them back.

Each batch is routed to the ledger, folded, and published. `WorkLoop._commit` then makes it durable,
in an order that lets the worker die at any point. While events arrive live, the state is stored in
the background, in the moments when the loop waits for Kafka.
"""

import asyncio
import logging
import math
import time
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, Generic, TypeVar

from msgspec import json, structs

from bluffwatch.schemas.outputs import Rejection
from bluffwatch.streams.fold.fold import Outputs
from bluffwatch.streams.fold.header import Header
from bluffwatch.streams.intake.router import Intake, Routed
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.cluster.kafka.admin import Committed, Part
from bluffwatch.workers.cluster.kafka.consumer import Assignment, Batch, count_of
from bluffwatch.workers.cluster.kafka.publisher import Record, by_key
from bluffwatch.workers.cluster.kafka.topics import CONTROL, LEDGER
from bluffwatch.workers.cluster.worker.deployment import Clients
from bluffwatch.workers.cluster.worker.inputs import Inputs, input_positions
from bluffwatch.workers.cluster.worker.pacing import (
    AT_ONCE,
    CommitPolicy,
    Pace,
    Unstored,
    is_live,
    live_stint,
)
from bluffwatch.workers.cluster.worker.partition import OwnedPartition, Stored, load_partitions
from bluffwatch.workers.cluster.worker.sequencer import Sequencer
from bluffwatch.workers.cluster.worker.switches import (
    allows_statements,
    new_draw_key,
    stored_header,
)
from bluffwatch.workers.cluster.worker.ticks import BrokerClock, TickWriter

T = TypeVar("T")

HOUSEKEEPING_SECONDS = 1.0
# How many cells a worker's folds may hold before one of them commits early.
MAX_LOADED_CELLS = 200_000
_MAX_HELD_REJECTIONS = 10_000

log = logging.getLogger(__name__)


class _Outgoing:
    """Records to be sent together, and the counts to report once Kafka has them."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self.records: defaultdict[Part, list[Record]] = defaultdict(list)
        self.arrivals: list[tuple[int, int]] = []
        self._accepted: list[tuple[str, int]] = []
        self.rejected: list[Rejection] = []
        self._assessments = self._verdicts = 0

    def add_routed(self, topic: str, routed: Routed) -> None:
        for partition, packed in routed.ledger.items():
            self.records[LEDGER, partition] += [(None, each) for each in packed]
        self._accepted.append((topic, routed.accepted))
        self._reject(routed.rejected)

    def add_outputs(self, outputs: Outputs) -> None:
        self._add("assessments", outputs.assessments)
        self._add("verdicts", outputs.verdicts)
        self._assessments += len(outputs.assessments)
        self._verdicts += len(outputs.verdicts)
        for partition, packed in outputs.derived:
            self.records[LEDGER, partition].append((None, packed))
        self._reject(outputs.rejected)

    def report(self, observer: Observer) -> None:
        for topic, events in self._accepted:
            observer.taken_in(topic, events)
        if self.rejected:
            observer.rejected(self.rejected)
        if self._assessments or self._verdicts:
            observer.published(self._assessments, self._verdicts)

    def _reject(self, rejections: list[Rejection]) -> None:
        if rejections:
            self.rejected += rejections
            self._add("rejected", map(self._as_record, rejections))

    def _as_record(self, rejection: Rejection) -> tuple[str, bytes]:
        topic = self._clients.admin.settings.topic(rejection.position.topic)
        position = structs.replace(rejection.position, topic=topic)
        value = json.encode(structs.replace(rejection, position=position))
        return rejection.peer_id or topic, value

    def _add(self, topic: str, keyed: Iterable[tuple[str, bytes]]) -> None:
        for partition, share in by_key(keyed, self._clients.topics[topic].partitions).items():
            self.records[topic, partition] += share


class BackgroundTask(Generic[T]):
    """One task at a time. If it fails, `finish` raises its error."""

    def __init__(self) -> None:
        self._task: asyncio.Task[T] | None = None

    @property
    def is_running(self) -> bool:
        return self._task is not None and not self._task.done()

    def start(self, work: Coroutine[Any, Any, T]) -> None:
        assert self._task is None, "the last task's outcome would be lost"
        self._task = asyncio.ensure_future(work)

    async def wait(self) -> None:
        """Wait for it, and leave its result for `finish`."""
        if self._task is not None:
            await self._task

    async def finish(self) -> T | None:
        """Its result, or None if none was started."""
        if self._task is None:
            return None
        result = await self._task
        self._task = None
        return result

    def check(self) -> None:
        """Raise its error, if it has failed."""
        if self._task is not None and self._task.done():
            self._task.result()

    def abandon(self) -> None:
        if self._task is not None and not self._task.cancel() and not self._task.cancelled():
            self._task.exception()  # Or asyncio would log it.


class WorkLoop:
    """After any exception it must be dropped, and a new one loaded."""

    def __init__(
        self,
        clients: Clients,
        assignment: Assignment,
        observer: Observer,
        keep_statements: bool,
        clock: BrokerClock,
    ) -> None:
        self._clients = clients
        self._assignment = assignment
        self._observer = observer
        self._intake = Intake(clients.deployment.partitions, keep_statements)
        self._keep_statements = keep_statements
        # It shows the policy to a worker that has no ledger partition of its own.
        self._stored_header: Header | None = None
        self._has_sent_draw_key = False
        self._inputs = Inputs(self._intake, clients.deployment, {})
        self._sequencer = Sequencer(clients, {}, 0)
        self.partitions: list[OwnedPartition] = []
        own = (number for name, number in assignment.parts if name == LEDGER)
        self._ticks = TickWriter(clients, next(own, 0), clock)
        self._commit_policy = CommitPolicy(time.monotonic())
        self._pace = Pace()
        self._publishing: BackgroundTask[None] = BackgroundTask()
        self._storing: BackgroundTask[None] = BackgroundTask()
        # Its result is the sum of the ends of all inputs.
        self._housekeeping: BackgroundTask[int] = BackgroundTask()
        self._committed: dict[Part, Committed] = {}
        self._next_housekeeping = 0.0

    async def load(self) -> None:
        clients, parts = self._clients, self._assignment.parts
        admin, deployment = clients.admin, clients.deployment
        await clients.check_topics()
        numbers = [number for name, number in parts if name == LEDGER]
        owned = await load_partitions(admin, clients.redis, deployment, numbers, self._observer)
        inputs = [part for part in parts if part[0] != LEDGER]
        positions = await input_positions(admin, deployment, inputs)
        self._inputs = Inputs(self._intake, deployment, positions)
        self.partitions = owned
        for partition in owned:
            if partition.rebuilding:
                log.info("partition %d is catching up from the ledger", partition.number)
            self._observer.rebuilding(partition.number, partition.rebuilding)
            self._observer.partition_gained(partition.number, partition.fold)
        current = [each.fold.header for each in owned if not each.rebuilding]
        self._ticks.clock.checked.resume_from(max((each.clock for each in current), default=0))
        await self._ticks.sync_clock()
        control_end = (await admin.readable_ends([CONTROL]))[CONTROL]
        self._sequencer = Sequencer(clients, positions, control_end)
        await self._sequencer.read_control_note()
        self._stored_header = None if owned else stored_header(admin.settings, clients.redis)
        await clients.consumer.read_from(self._positions())

    async def step(self) -> None:
        """Fetch a batch, process it, and do any commit or housekeeping that is due."""
        if not self._ticks.clock.checked.is_settled:
            await asyncio.wait([self._assignment.revoked], timeout=HOUSEKEEPING_SECONDS)
            await self._ticks.sync_clock()
            if not self._ticks.clock.passed:
                ledger = self._clients.admin.settings.topic(LEDGER)
                raise Unavailable(f"Kafka stamps no time on {ledger}, which needs LogAppendTime")
            return
        sequencer = self._sequencer
        hurry = sequencer.is_waiting or any(each.is_awaited for each in self.partitions)
        batch = await self._clients.consumer.fetch(
            self._assignment, self._folded_to(), sequencer.full, hurry
        )
        if batch is None:
            return
        # Input that only waits its turn has not paused.
        size = max(await self._process(batch), sequencer.is_waiting)
        if not is_live(size) or self._is_full:
            await self._finish_storing()
            await self._commit(self._due(size), with_offsets=not size)
        else:
            await self._store_in_background(size)
        if time.monotonic() >= self._next_housekeeping:
            self._housekeeping.start(self._poll_brokers(self._offsets()))
            self._next_housekeeping = math.inf
        if not (self._housekeeping.is_running and is_live(size)):
            await self._end_housekeeping()
        if not is_live(size):
            await self._ticks.flush()
        self._observer.progressed()

    async def finish(self) -> None:
        """Store everything, so that the next owner repeats nothing."""
        await self._finish_storing()
        changed = [each for each in self.partitions if each.has_changes]
        await self._commit(changed, with_offsets=True)

    async def _commit(self, partitions: Sequence[OwnedPartition], *, with_offsets: bool) -> None:
        if not (partitions or with_offsets):
            return
        # 1. Wait until Kafka has the outputs: once the state is stored, nothing makes them again.
        await self._publishing.finish()
        # 2. Store each partition's state and ledger offset in Redis, in one fenced transaction.
        await self._store(partitions)
        # 3. Commit offsets to Kafka: input that the ledger has, and ledger records that Redis has.
        #    A busy worker leaves this to housekeeping. Wait for that, as its offsets are older.
        if with_offsets:
            await self._housekeeping.wait()
            await self._commit_offsets(self._offsets())

    async def _store(self, partitions: Sequence[OwnedPartition]) -> None:
        for partition in partitions:
            await partition.commit(self._publishing.wait, self._pace)

    async def _store_in_background(self, size: int) -> None:
        self._pace.stint = live_stint(self._unstored(), time.monotonic())
        if not self._storing.is_running:
            await self._storing.finish()
            if due := self._due(size):
                self._storing.start(self._store(due))

    async def _finish_storing(self) -> None:
        self._pace.stint = AT_ONCE
        await self._storing.finish()

    def drop(self) -> None:
        self._storing.abandon()
        self._publishing.abandon()
        self._housekeeping.abandon()
        for partition in self.partitions:
            self._observer.partition_lost(partition.number)
        self._observer.lag_forgotten()

    async def _process(self, batch: Batch) -> int:
        """Route, fold and start publishing. Returns the size, in records or entries folded."""
        admitted = await self._sequencer.admit(batch)
        appended = await self._take_in(admitted)
        if self._sequencer.is_awaited(admitted):
            await self._housekeeping.wait()
            await self._commit_offsets(self._offsets())
        self._storing.check()
        outgoing, entries = _Outgoing(self._clients), 0
        for partition in self.partitions:
            part = (LEDGER, partition.number)
            if batch.positions[part] <= partition.position and part not in appended:
                continue
            fetched = [Stored(each.offset, each.value) for each in batch.records.get(part, ())]
            folded = partition.apply(fetched, batch.positions[part], appended.get(part, []))
            outgoing.add_outputs(folded.outputs)
            outgoing.arrivals += folded.arrivals
            entries += folded.entries
        self._publishing.start(self._publish(outgoing, entries))
        return max(entries, count_of(batch.records))

    async def _take_in(self, batch: Batch) -> dict[Part, list[Stored]]:
        """Append the batch's input to the ledger, and return the new ledger records."""
        outgoing, clock = _Outgoing(self._clients), self._ticks.clock
        self._follow_policy(outgoing)
        for topic, routed in self._inputs.take(batch, clock.now, clock.latest):
            outgoing.add_routed(topic, routed)
            if len(outgoing.rejected) >= _MAX_HELD_REJECTIONS:
                # The fold fetches these ledger records, as it does another worker's.
                await self._append(outgoing)
                outgoing = _Outgoing(self._clients)
        for number, tick in self._ticks.take_some().items():
            outgoing.records[LEDGER, number].append((None, tick))
        return await self._append(outgoing)

    def _follow_policy(self, outgoing: _Outgoing) -> None:
        """Keep statements out if it says so, and put a draw key ahead of any spot checks."""
        deployment, sequencer = self._clients.deployment, self._sequencer
        header = self.partitions[0].fold.header if self.partitions else self._stored_header
        self._intake.keep_statements = self._keep_statements and allows_statements(
            header, sequencer.private_from, deployment.topic_ids["control"]
        )
        lacks_key = header and header.policy.spot_check_rate and header.draw_key is None
        if (lacks_key or sequencer.has_seen_spot_checks) and not self._has_sent_draw_key:
            self._has_sent_draw_key = True
            outgoing.add_routed(
                "control", new_draw_key(deployment.partitions, self._ticks.clock.now)
            )

    async def _append(self, outgoing: _Outgoing) -> dict[Part, list[Stored]]:
        await self._publishing.finish()
        asked = time.monotonic()
        receipts = await self._clients.publisher.send(outgoing.records)
        outgoing.report(self._observer)
        in_ledger = {part: receipt for part, receipt in receipts.items() if part[0] == LEDGER}
        self._ticks.clock.learn((receipt.time for receipt in in_ledger.values()), asked)
        return {
            part: list(map(Stored, receipt.offsets, (value for _, value in outgoing.records[part])))
            for part, receipt in in_ledger.items()
        }

    async def _publish(self, outgoing: _Outgoing, entries: int) -> None:
        await self._clients.publisher.send(outgoing.records)
        outgoing.report(self._observer)
        self._observer.folded(entries)
        for appended, events in outgoing.arrivals:
            self._observer.latency(self._ticks.clock.seconds_since(appended), events)

    @property
    def _is_full(self) -> bool:
        return sum(map(_weight, self.partitions)) > MAX_LOADED_CELLS

    def _unstored(self) -> dict[int, Unstored]:
        return {each.number: each.unstored for each in self.partitions if each.has_changes}

    def _due(self, size: int) -> list[OwnedPartition]:
        """Those that the policy picks, and the largest others if too many cells are in memory."""
        changed = {each.number: each for each in self.partitions if each.has_changes}
        picked = self._commit_policy.due(self._unstored(), size, time.monotonic())
        due = [changed.pop(number) for number in picked]
        rest = sorted(changed.values(), key=_weight)
        while sum(map(_weight, rest)) > MAX_LOADED_CELLS:
            due.append(rest.pop())
        return due

    def _folded_to(self) -> dict[Part, int]:
        return {(LEDGER, each.number): each.position for each in self.partitions}

    def _positions(self) -> dict[Part, int]:
        return self._inputs.positions | self._folded_to()

    def _offsets(self) -> dict[Part, Committed]:
        offsets = self._inputs.positions | {
            (LEDGER, each.number): max(each.store.offset, each.published)
            for each in self.partitions
        }
        return {part: Committed(at, self._sequencer.note(part)) for part, at in offsets.items()}

    async def _commit_offsets(self, offsets: dict[Part, Committed]) -> None:
        moved = {part: at for part, at in offsets.items() if self._committed.get(part) != at}
        if moved and await self._clients.consumer.commit(moved):
            self._committed |= moved

    async def _poll_brokers(self, offsets: dict[Part, Committed]) -> int:
        """The first half of housekeeping, which runs in the background while events are live."""
        clients = self._clients
        await clients.check_topics()
        await self._commit_offsets(offsets)
        ends = await clients.admin.ends({*clients.all_inputs, *offsets})
        for part, position in self._positions().items():
            self._observer.lag(*part, max(0, ends[part] - position))
        return sum(ends[part] for part in clients.all_inputs)

    async def _end_housekeeping(self) -> None:
        """The second half: notice a loss in Redis even when idle, and write ticks."""
        input_size = await self._housekeeping.finish()
        if input_size is None:
            return
        clients = self._clients
        for partition in self.partitions:
            # One with changes is checked by its reads and its next commit.
            if not partition.has_changes:
                partition.store.check()
        clients.keep_deployment_on_record()
        if not self.partitions:
            stored = stored_header(clients.admin.settings, clients.redis)
            self._stored_header = stored or self._stored_header
        await self._ticks.tick_if_due(self._inputs, input_size)
        self._next_housekeeping = time.monotonic() + HOUSEKEEPING_SECONDS


def _weight(partition: OwnedPartition) -> int:
    return partition.fold.weight
