"""Sending records in whole batches, idempotently, and in order."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2

from bluffwatch.transport.kafka import REQUEST_SECONDS, client_options
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.kafka.admin import Part
from bluffwatch.workers.cluster.kafka.errors import kafka_errors
from bluffwatch.workers.cluster.kafka.patches import stop_client
from bluffwatch.workers.cluster.kafka.topics import MAX_BATCH_BYTES

# A key and a value.
Record = tuple[bytes | None, bytes]

_ACK_SECONDS = 2 * REQUEST_SECONDS


class Receipt(NamedTuple):
    """For one partition: the last append time and each record's offset, or -1 where unknown."""

    time: int
    offsets: list[int]


class Publisher:
    """After a failure nobody knows what was appended, so the publisher must be replaced."""

    def __init__(self, settings: Settings, producer: Any) -> None:
        self._settings = settings
        self._producer = producer

    async def send(self, records: Mapping[Part, Sequence[Record]]) -> dict[Part, Receipt]:
        """Returns once every replica has them all."""
        receipts = {part: Receipt(-1, []) for part in records}
        # One batch at a time for each partition: if one failed and the next got through, the fold
        # would later drop the first one's entries as repeats.
        for batches in zip_longest(*map(self._batches, records.values())):
            wave = {part: each for part, each in zip(records, batches, strict=True) if each}
            for (part, batch), ack in zip(wave.items(), await self._deliver(wave), strict=True):
                count, first, offsets = batch.record_count(), ack.offset, receipts[part].offsets
                offsets += range(first, first + count) if first >= 0 else [-1] * count
                receipts[part] = Receipt(ack.timestamp, offsets)
        return receipts

    def _batches(self, records: Sequence[Record]) -> Iterator[Any]:
        batch = self._producer.create_batch()
        for key, value in records:
            if batch.append(timestamp=None, key=key, value=value) is None:
                yield batch
                batch = self._producer.create_batch()
                batch.append(timestamp=None, key=key, value=value)
        if batch.record_count():
            yield batch

    async def _deliver(self, batches: Mapping[Part, Any]) -> list[Any]:
        send, topic = self._producer.send_batch, self._settings.topic
        with kafka_errors(self._settings):
            async with asyncio.timeout(_ACK_SECONDS):
                acks = [
                    await send(batch, topic(name), partition=number)
                    for (name, number), batch in batches.items()
                ]
                return await asyncio.gather(*acks)


@asynccontextmanager
async def open_publisher(settings: Settings) -> AsyncIterator[Publisher]:
    producer = AIOKafkaProducer(
        **client_options(settings),
        acks="all",
        enable_idempotence=True,
        max_batch_size=MAX_BATCH_BYTES,
    )
    try:
        with kafka_errors(settings):
            await producer.start()
        yield Publisher(settings, producer)
    finally:
        await stop_client(producer, 1)


@lru_cache(maxsize=1 << 17)
def _key_and_hash(text: str) -> tuple[bytes, int]:
    key = text.encode()
    return key, murmur2(key) & 0x7FFFFFFF


def by_key(records: Iterable[tuple[str, bytes]], partitions: int) -> dict[int, list[Record]]:
    """Records by the partition that Kafka's Java client would choose for their key."""
    shares: dict[int, list[Record]] = defaultdict(list)
    for text, value in records:
        key, number = _key_and_hash(text)
        shares[number % partitions].append((key, value))
    return shares
