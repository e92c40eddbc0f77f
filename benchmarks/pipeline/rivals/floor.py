"""The least that a Python consumer can cost: fetch in batches, and decode."""

import asyncio
import gc
import signal

import orjson
from aiokafka import AIOKafkaConsumer

from benchmarks.pipeline.rivals.tally import GROUP, KAFKA, TOPICS, count, print_counts


async def consume() -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    async with AIOKafkaConsumer(
        *TOPICS,
        bootstrap_servers=KAFKA,
        group_id=GROUP,
        auto_offset_reset="earliest",
        auto_commit_interval_ms=500,
    ) as consumer:
        while not stop.is_set():
            for records in (await consumer.getmany(timeout_ms=500, max_records=10_000)).values():
                for record in records:
                    count(orjson.loads(record.value))
        print_counts()


if __name__ == "__main__":
    # As the worker does, or the collector would raise the floor.
    gc.freeze()
    gc.set_threshold(100_000, 20, 50)
    asyncio.run(consume())
