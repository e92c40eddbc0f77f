"""One contender's topics, keys and processes, under a prefix of their own."""

import asyncio
import os
import secrets
import shutil
import signal
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import psutil
import redis
from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from benchmarks.pipeline.load import Record
from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.kafka.topics import DEFAULT_PARTITIONS
from tests.services.cluster import create_topics
from tests.services.process import Process, wait_until

ROOT = Path(__file__).resolve().parents[2]
# Records by topic and partition, as one flush of a producer would send them.
Flush = dict[tuple[str, int], list[tuple[bytes, bytes]]]

_FLUSH_RECORDS = 2000
_BATCH_BYTES = 1_000_000
_PATIENCE = 600


@cache
def partition_for(key: bytes, partitions: int) -> int:
    """As Kafka's Java client chooses."""
    return (murmur2(key) & 0x7FFFFFFF) % partitions


class Rig:
    """Use it with `with`, which removes all that it made."""

    def __init__(self, partitions: int = DEFAULT_PARTITIONS) -> None:
        kafka, url = os.environ["BLUFFWATCH_KAFKA"], os.environ["BLUFFWATCH_REDIS"]
        self.settings = Settings(kafka=kafka, redis=url, prefix=f"bench-{secrets.token_hex(4)}")
        self.partitions = partitions
        self.folder = Path(tempfile.mkdtemp(prefix="bluffwatch-bench-"))
        self.processes: list[Process] = []
        self.redis = redis.Redis.from_url(url)
        self.run = (runner := asyncio.Runner()).run
        self._runner = runner
        config = {"bootstrap.servers": kafka, "log_level": 0}
        self._admin = AdminClient(config)
        # It never joins the group, and only asks for its offsets.
        self._group = Consumer(config | {"group.id": self.settings.topic("workers")})

    def __enter__(self) -> Self:
        self.run(create_topics(self.settings, self.partitions))
        self.producer = self.run(self._open_producer())
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        self.run(self.producer.stop())
        self._runner.close()
        self._group.close()
        prefix = self.settings.prefix
        # Not UNLINK: the next measurement must not be charged for freeing this.
        for key in self.redis.scan_iter(f"{prefix}:*", 1000):
            self.redis.delete(key)
        self.redis.close()
        ours = [name for name in self._admin.list_topics(timeout=60).topics if prefix in name]
        for deletion in self._admin.delete_topics(ours).values():
            deletion.result()
        shutil.rmtree(self.folder)

    async def _open_producer(self) -> Any:
        producer = AIOKafkaProducer(
            bootstrap_servers=self.settings.kafka, acks="all", max_batch_size=_BATCH_BYTES
        )
        await producer.start()
        return producer

    def start(self, *command: object) -> Process:
        settings = self.settings
        env = {k: v for k, v in os.environ.items() if not k.startswith("BLUFFWATCH_")} | {
            "BLUFFWATCH_KAFKA": settings.kafka,
            "BLUFFWATCH_REDIS": settings.redis,
            "BLUFFWATCH_PREFIX": settings.prefix,
            "PYTHONPATH": str(ROOT),
        }
        process = Process(command, self.folder / f"{secrets.token_hex(4)}.log", env, self.folder)
        self.processes.append(process)
        return process

    def flush_of(self, records: Iterable[Record]) -> Flush:
        flush: Flush = defaultdict(list)
        for topic, key, value in records:
            partition = 0 if topic == "control" else partition_for(key, self.partitions)
            flush[topic, partition].append((key, value))
        return flush

    def pack(self, flush: Flush) -> list[tuple[str, int, Any]]:
        batches = []
        for (topic, partition), records in flush.items():
            batch = self.producer.create_batch()
            for key, value in records:
                if batch.append(timestamp=None, key=key, value=value) is None:
                    raise ValueError("a flush holds more than fits in a batch")
            batches.append((self.settings.topic(topic), partition, batch))
        return batches

    async def send(self, batches: Iterable[tuple[str, int, Any]]) -> list[Any]:
        """Returns the broker's acknowledgements."""
        send = self.producer.send_batch
        sent = [await send(batch, topic, partition=number) for topic, number, batch in batches]
        return await asyncio.gather(*sent)

    def write(self, records: Iterable[Record]) -> None:
        for batches in self._packed(records):
            self.run(self.send(batches))

    def write_backlog(self, records: Iterable[Record]) -> None:
        """The processes are paused meanwhile, so that each finds all of it waiting."""
        packed = list(self._packed(records, 5 * _FLUSH_RECORDS))
        with self._paused():
            for batches in packed:
                self.run(self.send(batches))

    def _packed(self, records: Iterable[Record], size: int = _FLUSH_RECORDS) -> Iterator[list[Any]]:
        remaining = iter(records)
        while flush := self.flush_of(islice(remaining, min(size, 1500 * self.partitions))):
            yield self.pack(flush)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        for process in self.processes:
            process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for process in self.processes:
                process.signal(signal.SIGCONT)

    def ends(self, topics: Sequence[str]) -> dict[tuple[str, int], int]:
        asked = {
            TopicPartition(self.settings.topic(topic), number): OffsetSpec.latest()
            for topic in topics
            for number in range(1 if topic in ("control", "rejected") else self.partitions)
        }
        answers = self._admin.list_offsets(asked, request_timeout=60)
        return {(at.topic, at.partition): end.result().offset for at, end in answers.items()}

    def size(self, topic: str) -> int:
        return sum(self.ends([topic]).values())

    def wait_until_done(self, stages: Sequence[Sequence[str]] = (INPUT_TOPICS, ["ledger"])) -> None:
        """Until the group has committed the end of each stage's topics, one stage after another."""
        for topics in stages:
            ends = {part: end for part, end in self.ends(topics).items() if end}
            wait_until(lambda ends=ends: self._has_committed(ends), "commits", _PATIENCE, 0.05)

    def _has_committed(self, ends: dict[tuple[str, int], int]) -> bool:
        for process in self.processes:
            if not process.running:
                raise ChildProcessError(f"a contender ended early:\n{process.log[-3000:]}")
        found = self._group.committed([TopicPartition(*part) for part in ends], 60) if ends else []
        return all(each.offset >= ends[each.topic, each.partition] for each in found)

    def cpu_seconds(self) -> list[float]:
        """User and system time of each process so far, over all its threads."""
        return [sum(psutil.Process(each.pid).cpu_times()[:2]) for each in self.processes]

    def redis_cpu_seconds(self) -> float:
        info = self.redis.info("cpu")
        return info["used_cpu_user"] + info["used_cpu_sys"]

    def redis_bytes(self) -> int:
        return self.redis.info("memory")["used_memory"]

    def stored_bytes(self) -> int:
        """What its own keys take, while other rigs share the Redis."""
        keys = self.redis.scan_iter(f"{self.settings.prefix}:*", 1000)
        return sum(self.redis.memory_usage(key, samples=0) for key in keys)


def tell(message: str) -> None:
    print(f"benchmark: {message}", file=sys.stderr, flush=True)
