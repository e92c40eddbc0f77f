"""Following one of the output topics, outside any consumer group."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from bluffwatch.schemas.outputs import OutputTopic
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.kafka import client_options
from bluffwatch.transport.loop import stop_quietly
from bluffwatch.transport.settings import Settings


@contextmanager
def reaching_kafka(settings: Settings) -> Iterator[None]:
    try:
        yield
    except errors.TopicAuthorizationFailedError as error:
        raise Failure(f"Kafka denies access: {error}") from None
    except (errors.KafkaError, OSError) as error:
        reason = str(error) or type(error).__name__
        raise Unavailable(f"Kafka at {settings.kafka} failed: {reason}") from None


class TopicReader:
    """After an error, `close` it and `open` it again."""

    def __init__(self, settings: Settings, topic: OutputTopic) -> None:
        self._settings = settings
        self._topic = settings.topic(topic)
        self._consumer: Any = None
        self._ends: dict[Any, int] = {}

    @property
    def is_open(self) -> bool:
        return self._consumer is not None

    async def open(self, start: Mapping[int, int] | Literal["end"]) -> bool:
        """False if the topic did not hold all of `start`: then it is read from its beginning."""
        consumer = self._consumer = AIOKafkaConsumer(
            **client_options(self._settings),
            auto_offset_reset="earliest",
            isolation_level="read_committed",
            fetch_max_wait_ms=250,
        )
        with reaching_kafka(self._settings):
            await consumer.start()
            # Asking for one topic by name could make the broker create it.
            known = await consumer._client.fetch_all_metadata()
            numbers = known.partitions_for_topic(self._topic)
            if not numbers:
                raise Unavailable(f"Kafka shows no topic {self._topic}: check prefix and ACLs")
            parts = [TopicPartition(self._topic, number) for number in sorted(numbers)]
            consumer.assign(parts)
            firsts = await consumer.beginning_offsets(parts)
            self._ends = await consumer.end_offsets(parts)
        wanted = {
            part: end if isinstance(start, str) else start.get(part.partition, firsts[part])
            for part, end in self._ends.items()
        }
        intact = all(firsts[part] <= wanted[part] <= self._ends[part] for part in parts)
        for part, offset in (wanted if intact else firsts).items():
            consumer.seek(part, offset)
        return intact

    async def read(self, seconds: float) -> list[bytes]:
        with reaching_kafka(self._settings):
            fetched = await self._consumer.getmany(timeout_ms=round(seconds * 1000))
        return [each.value or b"" for records in fetched.values() for each in records]

    async def offsets(self) -> dict[int, int]:
        with reaching_kafka(self._settings):
            return {part.partition: await self._consumer.position(part) for part in self._ends}

    async def has_caught_up(self) -> bool:
        """Whether all that the topic held when it was opened has been read."""
        offsets = await self.offsets()
        return all(offsets[part.partition] >= end for part, end in self._ends.items())

    async def close(self) -> None:
        consumer, self._consumer = self._consumer, None
        if consumer is not None:
            await stop_quietly(consumer)
