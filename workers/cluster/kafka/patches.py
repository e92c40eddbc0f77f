"""What we add to aiokafka and Faust. No other module of the workers uses their private names.

Faust is slow to import and only a worker needs it, so its patches are mixins.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int8,
    Int16,
    Int32,
    Schema,
    TaggedFields,
)
from aiokafka.record.default_records import DefaultRecordBatch, _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords

from bluffwatch.transport.loop import stop_quietly
from bluffwatch.workers.cluster.kafka.unpacking import FetchIsFull, Unpacker

# A batch begins with its first offset and the length of what follows.
_BATCH_START = struct.Struct(">qi")
_TEXT = CompactString("utf-8")
_TAGS = ("tags", TaggedFields)


class FaustApp:
    """For an app with no tables to recover and no streams to drain."""

    async def _wait_for_table_recovery_completed(self) -> bool:
        return False

    async def _stop_consumer(self) -> None:
        pass


class FaustConsumer:
    """For a consumer that runs in its own `Thread` class, and is handed its aiokafka client."""

    def _new_consumer_thread(self: Any) -> Any:
        return self.Thread(self, loop=self.loop, beacon=self.beacon)

    @property
    def thread(self: Any) -> Any:
        return self._thread

    def adopt(self: Any, client: Any) -> Any:
        """Returns the listener to subscribe `client` with."""
        self._thread._consumer = client
        return self._thread._rebalance_listener


def network_client(client: Any) -> Any:
    """The AIOKafkaClient inside a producer, consumer or admin client."""
    return client.client if isinstance(client, AIOKafkaProducer) else client._client


async def stop_client(client: Any, seconds: float) -> None:
    """Give a producer or consumer that long to stop, and then close whatever it left open."""
    await stop_quietly(client, seconds)
    if isinstance(client, AIOKafkaProducer) and client._sender.sender_task:
        client._sender.sender_task.cancel()
    await network_client(client).close()


async def check_group(consumer: Any) -> None:
    """Raise any fatal group error, and feign a fetch: only that makes a stalled member rejoin."""
    consumer._coordinator.check_errors()
    with consumer._subscription.fetch_context():
        pass


def forget_fetches(consumer: Any) -> None:
    """aiokafka counts a cancelled fetch as running for ever, and would then never see a stall."""
    consumer._subscription._fetch_count = 0


class FetchControl:
    """Pauses a consumer's prefetching. Use it on the consumer's own thread.

    aiokafka fetches again as soon as it hands over a batch, which suits a backlog. For live events
    that is too early: the fetch misses most of them, and they wait two batches longer.
    """

    def __init__(self, consumer: Any) -> None:
        self._fetcher = fetcher = consumer._fetcher
        self._wanted = True
        self._plan = fetcher._get_actions_per_node
        fetcher._get_actions_per_node = self._plan_if_wanted
        # If records lie unread this many seconds, aiokafka blocks on the empty partitions alone.
        fetcher._prefetch_backoff = 60

    def resume(self) -> None:
        if not self._wanted:
            self._wanted = True
            self._fetcher._notify(self._fetcher._wait_consume_future)

    def pause(self) -> None:
        """Send no more requests. Those in flight still deliver their records."""
        self._wanted = False

    def skip(self, partition: Any, offset: int) -> None:
        """Seek to the offset, unless fetched records are waiting.

        A seek would leave those in a reference cycle, and a worker rarely collects garbage.
        """
        if partition not in self._fetcher._records:
            self._fetcher.seek_to(partition, offset)

    def _plan_if_wanted(self, assignment: Any) -> Any:
        """A plan is fetches, offset resets, a timeout, stale metadata and paused partitions."""
        if not self._wanted:
            return [], {}, None, False, []
        # aiokafka strikes off a finished request a moment late. Planning in that moment would
        # pass over its broker, and then sleep for the whole timeout.
        if len(self._fetcher._in_flight) > len(self._fetcher._pending_tasks):
            return [], {}, 0, False, []
        return self._plan(assignment)


class _LenientBytes(bytearray):
    def __getitem__(self, place: Any) -> Any:
        found = super().__getitem__(place)
        return _LenientBytes(found) if isinstance(place, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _LenientBatch(_DefaultRecordBatchPy):  # type: ignore[misc]
    def _maybe_uncompress(self) -> None:
        super()._maybe_uncompress()
        self._buffer: bytearray = _LenientBytes(self._buffer)


class _Compressed:
    """A batch whose records come from `records`, and not from unpacking it whole."""

    def __init__(self, batch: Any, records: Iterator[Any]) -> None:
        self._batch, self._records = batch, records

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __iter__(self) -> Iterator[Any]:
        return self._records


class _Fetched:
    """One partition's bytes from one fetch, as batches."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.decode_from(0, DefaultRecordBatch)

    def decode_from(self, offset: int, decoder: Any) -> None:
        """Start again, at the batch that holds the offset."""
        passed, self._start = MemoryRecords(self._data), 0
        while passed.has_next() and passed.next_batch().next_offset <= offset:
            self._advance()
        self._decoder, self._unpacker = decoder, Unpacker(offset)
        self._batches = MemoryRecords(self._data[self._start :])
        self.has_next, self.size_in_bytes = self._batches.has_next, self._batches.size_in_bytes

    def _advance(self) -> None:
        self._start += _BATCH_START.size + _BATCH_START.unpack_from(self._data, self._start)[1]

    def next_batch(self) -> Any:
        batch, start = self._batches.next_batch(), self._start
        self._advance()
        if not isinstance(batch, DefaultRecordBatch):
            return batch
        if batch.compression_type and not batch.is_control_batch:
            records = self._unpacker.records(self._data[start : self._start], self._decoder)
            return _Compressed(batch, records)
        if self._decoder is DefaultRecordBatch:
            return batch
        return self._decoder(self._data[start : self._start])


def raw_records(value: bytes) -> bytes:
    """Use as a `value_deserializer` to get the decoder's own records, not ConsumerRecords.

    They lack only `topic` and `partition`, and copying one costs more than decoding its event.
    """
    return value


class _PartitionRecords(fetcher.PartitionRecords):  # type: ignore[misc]
    def __iter__(self) -> Any:
        return self._records_iterator

    def _unpack_records(self) -> Iterator[Any]:
        if self._value_deserializer is raw_records:
            self._consumer_record = lambda _, record: record
        with suppress(FetchIsFull):
            try:
                self._records.decode_from(self.next_fetch_offset, DefaultRecordBatch)
                yield from super()._unpack_records()
            except UnicodeDecodeError:
                self._records.decode_from(self.next_fetch_offset, _LenientBatch)
                yield from super()._unpack_records()


def install_record_decoder() -> None:
    """Make every consumer in this process survive whatever a broker accepts.

    Compressed batches are unpacked in bounded memory. At a header name that is not UTF-8 aiokafka
    raises, so any sender could stop a partition for good. The rest of such a fetch goes through
    aiokafka's slower decoder, which replaces the bad bytes.
    """
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _PartitionRecords


class _CreateTopicsResponse(Response):  # type: ignore[misc]
    API_KEY = 19
    API_VERSION = 5
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        (
            "topics",
            CompactArray(
                ("name", _TEXT),
                ("error_code", Int16),
                ("error_message", _TEXT),
                ("partitions", Int32),
                ("replicas", Int16),
                (
                    "configs",
                    CompactArray(
                        ("name", _TEXT),
                        ("value", _TEXT),
                        ("read_only", Boolean),
                        ("source", Int8),
                        ("is_sensitive", Boolean),
                        _TAGS,
                    ),
                ),
                _TAGS,
            ),
        ),
        _TAGS,
    )


class _CreateTopicsRequest(RequestStruct):  # type: ignore[misc]
    API_KEY = 19
    API_VERSION = 5
    FLEXIBLE_VERSION = True
    RESPONSE_TYPE = _CreateTopicsResponse
    SCHEMA = Schema(
        (
            "topics",
            CompactArray(
                ("name", _TEXT),
                ("partitions", Int32),
                ("replicas", Int16),
                ("assignments", CompactArray(Int32)),
                ("configs", CompactArray(("name", _TEXT), ("value", _TEXT), _TAGS)),
                _TAGS,
            ),
        ),
        ("timeout_ms", Int32),
        ("validate_only", Boolean),
        _TAGS,
    )


class CreateWithDefaults(Request[_CreateTopicsRequest]):  # type: ignore[misc]
    """CreateTopics version 5, which takes -1 for the brokers' default and says what that is."""

    API_KEY = 19

    def __init__(self, topics: list[Any], timeout_ms: int, validate_only: bool) -> None:
        """Each topic is its name, partitions, replicas and config."""
        self._topics = topics
        self._how = (timeout_ms, validate_only)

    def build(self, request_struct_class: Any) -> Any:
        topics: list[Any] = [
            (name, partitions, replicas, [], [(*each, {}) for each in config.items()], {})
            for name, partitions, replicas, config in self._topics
        ]
        return request_struct_class(topics, *self._how, {})
