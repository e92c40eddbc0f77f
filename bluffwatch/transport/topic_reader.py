"""Reading a topic, outside any consumer group."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from aiokafka.client import ConnectionGroup

from bluffwatch.schemas.outputs import OutputTopic
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.kafka import client_options
from bluffwatch.transport.loop import stop_quietly
from bluffwatch.transport.settings import Settings
from bluffwatch.transport.topic_ids import MetadataWithIds


@contextmanager
def reaching_kafka(settings: Settings) -> Iterator[None]:
    try:
        yield
    except errors.TopicAuthorizationFailedError as error:
        raise Failure(f"Kafka denies access: {error}") from None
    except (errors.KafkaError, OSError) as error:
        reason = str(error) or type(error).__name__
        raise Unavailable(f"Kafka at {settings.kafka} failed: {reason}") from None


class PartitionReader:
    """Reads a topic's partitions from given offsets. Start and stop its `consumer` yourself.

    It raises aiokafka's own errors. `reset` says what to do at an offset that Kafka has deleted.
    """

    def __init__(
        self, settings: Settings, topic: str, reset: Literal["earliest", "none"], **options: int
    ) -> None:
        self._topic = settings.topic(topic)
        self.consumer = AIOKafkaConsumer(
            **client_options(settings),
            auto_offset_reset=reset,
            isolation_level="read_committed",
            fetch_max_wait_ms=250,
            **options,
        )

    def assign(self, partitions: Iterable[int]) -> list[Any]:
        parts = [TopicPartition(self._topic, number) for number in sorted(partitions)]
        self.consumer.assign(parts)
        return parts

    def seek(self, offsets: Mapping[int, int]) -> None:
        for number, offset in offsets.items():
            self.consumer.seek(TopicPartition(self._topic, number), offset)

    def pause(self, partitions: Iterable[int]) -> None:
        self.consumer.pause(*(TopicPartition(self._topic, number) for number in partitions))

    async def read(self, seconds: float) -> list[Any]:
        """aiokafka's records, in order within each partition."""
        fetched = await self.consumer.getmany(timeout_ms=round(seconds * 1000))
        return [each for records in fetched.values() for each in records]

    async def offsets(self) -> dict[int, int]:
        """The next offset to read in each partition."""
        consumer = self.consumer
        return {p.partition: await consumer.position(p) for p in sorted(consumer.assignment())}


class TopicReader:
    """Follows an output topic for a client. After an error, `close` it and `open` it again."""

    _reader: PartitionReader

    def __init__(self, settings: Settings, topic: OutputTopic) -> None:
        self._settings = settings
        self._topic = topic
        self._ends: dict[int, int] = {}
        self.is_open = False
        # Whether Kafka had deleted the topic's oldest records when it was opened.
        self.is_cut = False

    async def open(self, start: Mapping[int, int] | Literal["end"]) -> bool:
        """False if the topic did not hold all of `start`: then it is read from its beginning."""
        self._reader = PartitionReader(self._settings, self._topic, "none")
        self.is_open = True
        consumer, name = self._reader.consumer, self._settings.topic(self._topic)
        with reaching_kafka(self._settings):
            await consumer.start()
            # Asking for one topic by name could make the broker create it.
            known = await consumer._client.fetch_all_metadata()
            if not (numbers := known.partitions_for_topic(name)):
                raise Unavailable(f"Kafka shows no topic {name}: check prefix and ACLs")
            parts = self._reader.assign(numbers)
            firsts = _by_number(await consumer.beginning_offsets(parts))
            ends = self._ends = _by_number(await consumer.end_offsets(parts))
        self.is_cut = any(firsts.values())
        wanted = ends if isinstance(start, str) else {n: start.get(n, firsts[n]) for n in ends}
        intact = all(firsts[number] <= wanted[number] <= ends[number] for number in ends)
        self._reader.seek(wanted if intact else firsts)
        return intact

    async def read(self, seconds: float) -> list[bytes]:
        with reaching_kafka(self._settings):
            return [each.value or b"" for each in await self._reader.read(seconds)]

    async def topic_id(self) -> str:
        client, name = self._reader.consumer._client, self._settings.topic(self._topic)
        with reaching_kafka(self._settings):
            # On a connection of its own, so that it does not wait behind a fetch.
            node, group = client.get_random_node(), ConnectionGroup.COORDINATION
            response = await client.send(node, MetadataWithIds([name]), group=group)
            code, _, topic_id, *_ = response.topics[0]
            if code:
                raise errors.for_code(code)(name)
        return bytes(topic_id).hex()

    async def offsets(self) -> dict[int, int]:
        with reaching_kafka(self._settings):
            return await self._reader.offsets()

    async def has_caught_up(self) -> bool:
        """Whether all that the topic held when it was opened has been read."""
        offsets = await self.offsets()
        return all(offsets[number] >= end for number, end in self._ends.items())

    async def close(self) -> None:
        if self.is_open:
            self.is_open = False
            await stop_quietly(self._reader.consumer)


def _by_number(offsets: Mapping[Any, int]) -> dict[int, int]:
    return {part.partition: offset for part, offset in offsets.items()}
