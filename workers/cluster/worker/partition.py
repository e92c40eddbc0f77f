"""A ledger partition that a worker owns: its fold, and how its state is loaded and committed."""

import logging
import time
from bisect import bisect_left
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from bluffwatch.schemas.events import Claim
from bluffwatch.streams.base.errors import DamagedState, LedgerError
from bluffwatch.streams.fold.fold import Fold, Outputs
from bluffwatch.streams.intake.ledger import LedgerRecord, decode_record
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.cluster.kafka.admin import Admin
from bluffwatch.workers.cluster.kafka.topics import LEDGER
from bluffwatch.workers.cluster.redis.client import Client
from bluffwatch.workers.cluster.redis.layout import Deployment
from bluffwatch.workers.cluster.redis.owner import Fenced, PartitionStore
from bluffwatch.workers.cluster.worker.pacing import Pace, Unstored
from bluffwatch.workers.cluster.worker.upgrade import Upgrade

log = logging.getLogger(__name__)


class Stored(NamedTuple):
    """A record of the ledger."""

    offset: int
    value: bytes | None


class Folded(NamedTuple):
    outputs: Outputs
    # For the latency metric: each published record's append time and number of entries.
    arrivals: list[tuple[int, int]]
    entries: int


class OwnedPartition:
    def __init__(
        self,
        number: int,
        fold: Fold,
        store: PartitionStore,
        observer: Observer,
        published: int,
        ready_at: int,
    ) -> None:
        self.number = number
        self.fold = fold
        self.store = store
        self._observer = observer
        # The outputs of all records before this offset were acknowledged in the past.
        self.published = published
        self._ready_at = ready_at
        self.position = self._taken_to = store.offset
        # When the oldest change that no commit has taken yet was made.
        self._changed_at = time.monotonic()
        # Whether those changes hold a claim whose sender is waiting to read its decision.
        self.is_awaited = False

    @property
    def rebuilding(self) -> bool:
        return self.store.offset < self._ready_at

    @property
    def has_changes(self) -> bool:
        return self.position > self._taken_to

    @property
    def unstored(self) -> Unstored:
        return Unstored(self._changed_at, self.fold.roster.unstored, self.is_awaited)

    def apply(
        self, fetched: Sequence[Stored], fetched_to: int, appended: Sequence[Stored]
    ) -> Folded:
        """Fold what is new. The outputs must be on their way before `commit` runs again.

        Records that this worker has just `appended` are folded without being fetched, unless
        another worker's records come before them.
        """
        records = [each for each in fetched if each.offset >= self.position]
        position = max(self.position, fetched_to)
        for each in appended:
            if each.offset == position:
                records.append(each)
                position += 1
        decoded = [decode_record(record.value or b"") for record in records]
        # Records whose outputs were published before are folded without publishing them again.
        silent = bisect_left(records, self.published, key=lambda record: record.offset)
        with _rebuilding_if_damaged(self.store):
            if silent:
                self.fold.assess = False
                self.fold.apply(decoded[:silent])
                self.fold.assess = True
            outputs = self.fold.apply(decoded[silent:])
        if not self.has_changes:
            self._changed_at = time.monotonic()
        self.position = position
        self.is_awaited = self.is_awaited or _asks_for_decision(decoded[silent:])
        arrivals = [_arrival(record) for record in decoded[silent:] if record.entries]
        return Folded(outputs, arrivals, sum(len(record.entries) for record in decoded))

    async def commit(self, published: Callable[[], Awaitable[None]], pace: Pace) -> None:
        """Store the state. Wherever the `pace` rests, `apply` may run."""
        began, was_rebuilding, fold = time.monotonic(), self.rebuilding, self.fold
        await pace.run(fold.packing_cells())
        self._taken_to = offset = self.position
        self.is_awaited = False
        with _rebuilding_if_damaged(self.store):
            changes = await pace.run(fold.taking_changes())
        writes = await pace.run(self.store.prepare(changes, fold.header.grace_pending))
        # Once the state is stored, nothing makes its outputs again.
        await published()
        await self.store.commit_prepared(writes, offset)
        fold.roster.mark_stored()
        self._observer.committed(time.monotonic() - began)
        if was_rebuilding and not self.rebuilding:
            log.info("partition %d has caught up with the ledger", self.number)
            self._observer.rebuilding(self.number, False)


def _asks_for_decision(records: Sequence[LedgerRecord]) -> bool:
    return any(
        type(event) is Claim and event.decide
        for record in records
        for _, _, _, event in record.entries
    )


def _arrival(record: LedgerRecord) -> tuple[int, int]:
    return record.appended or record.entries[0][2], len(record.entries)


async def load_partitions(
    admin: Admin, redis: Client, deployment: Deployment, numbers: Sequence[int], observer: Observer
) -> list[OwnedPartition]:
    """Take the partitions over. Raises LedgerError if the ledger cannot continue their state."""
    parts = [(LEDGER, number) for number in numbers]
    committed, ends = await admin.committed(parts), await admin.ends(parts)
    starts, owned = await admin.starts(parts), []
    for part in parts:
        number, start, end = part[1], starts[part], ends[part]
        published = committed[part].offset if part in committed else 0
        store = PartitionStore(admin.settings, redis, number)
        status, _ = store.claim(deployment.topic_ids[LEDGER], published, end)
        upgrade = Upgrade(admin, store, number, deployment.partitions)
        with _rebuilding_if_damaged(store):
            if store.is_damaged():
                _drop_damaged(store, number, start)
            if status.is_old or (not store.offset and await upgrade.has_old_records(start, end)):
                # The previous owner may have written a checkpoint before it was fenced.
                await upgrade.run(start, published, (await admin.ends([part]))[part])
            fold = Fold(number, deployment.partitions, store.header(), store.source)
        owned.append(OwnedPartition(number, fold, store, observer, published, store.ready_at))
    # Ask only now: until they were fenced, the previous owners could still commit.
    starts, ends = await admin.starts(parts), await admin.ends(parts)
    for part, partition in zip(parts, owned, strict=True):
        name = f"partition {part[1]} of {admin.settings.topic(LEDGER)}"
        _check_ledger(name, partition, starts[part], ends[part])
    return owned


@contextmanager
def _rebuilding_if_damaged(store: PartitionStore) -> Iterator[None]:
    try:
        yield
    except DamagedState as damage:
        store.mark_damaged()
        raise Fenced(str(damage)) from None


def _drop_damaged(store: PartitionStore, number: int, ledger_start: int) -> None:
    if ledger_start:
        store.mark_damaged(False)
        raise LedgerError(
            f"partition {number} has to be rebuilt, but its ledger was trimmed: run `bluffwatch "
            "restore` with a snapshot from after the trim"
        )
    log.warning("partition %d is being rebuilt from the ledger", number)
    store.start_afresh()


def _check_ledger(name: str, partition: OwnedPartition, start: int, end: int) -> None:
    if partition.position < start:
        raise LedgerError(
            f"{name} begins at offset {start}, but the state in Redis needs it from "
            f"{partition.position}: the ledger was trimmed, so run `bluffwatch restore` with a "
            "snapshot from after the trim"
        )
    if (reached := max(partition.position, partition.published)) > end:
        raise LedgerError(
            f"{name} ends at offset {end}, but was folded up to {reached}: Kafka has lost "
            "acknowledged records; recover the broker, or start afresh under a new --prefix"
        )
