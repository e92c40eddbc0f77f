"""Reading an output topic or the ledger, outside any consumer group."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Literal, NamedTuple

from bluffwatch.schemas.outputs import OutputTopic
from bluffwatch.streams.intake.ledger import LedgerRecord, decode_record
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import Settings
from bluffwatch.transport.topic_reader import PartitionReader
from bluffwatch.workers.cluster.kafka.admin import Admin, open_admin
from bluffwatch.workers.cluster.kafka.errors import kafka_errors
from bluffwatch.workers.cluster.kafka.patches import stop_client
from bluffwatch.workers.cluster.kafka.topics import LEDGER

# A server has many followers, and each holds a fetch while its own reader is slow.
_FOLLOWING = {"fetch_max_bytes": 256 * 1024}
_QUIET_SECONDS = 1


class Message(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes


class LedgerCut(Failure):
    """The ledger no longer holds the records that are needed."""


async def topic_bounds(settings: Settings, topic: str) -> dict[int, tuple[int, int]]:
    """Each partition's first offset, and the offset after its last record."""
    async with open_admin(settings) as admin:
        return await _bounds(admin, topic)


async def _bounds(admin: Admin, topic: str) -> dict[int, tuple[int, int]]:
    if not (found := await admin.describe([topic])):
        name = admin.settings.topic(topic)
        raise Unavailable(f"Kafka has no topic {name}: check --prefix, or start a worker")
    parts = [(topic, partition) for partition in range(found[topic].partitions)]
    starts, ends = await admin.starts(parts), await admin.ends(parts)
    return {part[1]: (starts[part], ends[part]) for part in parts}


async def read_topic(
    settings: Settings,
    topic: OutputTopic,
    start: Mapping[int, int] | Literal["start", "end"] = "start",
    *,
    follow: bool = False,
) -> AsyncGenerator[list[Message], None]:
    """Batches of messages, in order within each partition. Close it with `aclosing`.

    `start` may give each partition's next offset. A partition with no valid offset is read whole.
    Without `follow`, it stops where the topic ended when it began. With `follow`, it yields an
    empty batch once the start is fixed, and in each quiet second. Raises Unavailable.
    """
    async with open_admin(settings) as admin:
        bounds = await _bounds(admin, topic)
        offsets = {}
        for partition, (first, end) in bounds.items():
            if isinstance(start, str):
                offsets[partition] = end if start == "end" else first
            else:
                wanted = start.get(partition, first)
                offsets[partition] = wanted if first <= wanted <= end else first
        if follow:
            yield []
        ends = None if follow else {partition: end for partition, (_, end) in bounds.items()}
        async with aclosing(_read(admin, topic, offsets, ends)) as batches:
            async for batch in batches:
                yield batch


async def read_ledger(
    settings: Settings, partition: int, start: int = 0, end: int | None = None
) -> AsyncGenerator[list[LedgerRecord], None]:
    """Batches of a ledger partition's records, from `start` to before `end`, or to its end now.

    Raises LedgerCut unless the ledger still holds them all.
    """
    async with open_admin(settings) as admin:
        first, last = (await _bounds(admin, LEDGER))[partition]
        end = last if end is None else end
        if start < end and (start < first or last < end):
            raise LedgerCut(
                f"partition {partition} of {settings.topic(LEDGER)} holds offsets {first} to "
                f"{last}, not {start} to {end}: begin from a snapshot"
            )
        async with aclosing(_read(admin, LEDGER, {partition: start}, {partition: end})) as batches:
            async for batch in batches:
                yield [decode_record(message.value) for message in batch]


async def _read(
    admin: Admin, topic: str, offsets: dict[int, int], ends: dict[int, int] | None
) -> AsyncGenerator[list[Message], None]:
    """Read from `offsets` to before `ends`, or for ever if there are none."""
    settings = admin.settings
    unread = {number: at for number, at in offsets.items() if ends is None or at < ends[number]}
    if not unread:
        return
    options = _FOLLOWING if ends is None else {}
    reader, assigned = PartitionReader(settings, topic, "none", **options), set(unread)
    try:
        with kafka_errors(settings):
            await reader.consumer.start()
            reader.assign(unread)
            reader.seek(unread)
        while unread:
            with kafka_errors(settings):
                fetched = await reader.read(_QUIET_SECONDS)
                if ends:
                    unread = {n: at for n, at in (await reader.offsets()).items() if at < ends[n]}
                    reader.pause(assigned - unread.keys())
            batch = [
                Message(each.partition, each.offset, each.key, each.value or b"")
                for each in fetched
                if ends is None or each.offset < ends[each.partition]
            ]
            del fetched
            # The consumer says nothing when its broker is gone, but asking for the bounds raises.
            if not batch and len(await _bounds(admin, topic)) > len(offsets) and ends is None:
                raise Unavailable(f"{settings.topic(topic)} has gained partitions")
            if batch or ends is None:
                yield batch
    finally:
        await asyncio.shield(stop_client(reader.consumer, 2))
