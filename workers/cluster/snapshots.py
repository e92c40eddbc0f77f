"""Taking a snapshot of the state, trimming the ledger behind it, and restoring it."""

import secrets
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from bluffwatch.streams.base.cells import INDEXED
from bluffwatch.streams.fold.header import decode_header
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.state import PartitionCopy
from bluffwatch.workers.cluster.kafka.admin import Admin, Topic, open_admin
from bluffwatch.workers.cluster.kafka.topics import LEDGER
from bluffwatch.workers.cluster.redis import layout
from bluffwatch.workers.cluster.redis.client import Client, connect_redis, redis_errors
from bluffwatch.workers.cluster.redis.inspection import ask_for_rebuild
from bluffwatch.workers.cluster.redis.layout import STORE_FORMAT, Keys, keys_of
from bluffwatch.workers.cluster.redis.owner import script
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.cluster.snapshot_file import (
    Metadata,
    read_metadata,
    read_snapshot,
    write_snapshot,
)

_FIELDS_PER_WRITE = 5000
# What an interrupted restore leaves in Redis goes away after this long.
_DRAFT_SECONDS = 3600


class Contents(NamedTuple):
    metadata: Metadata
    # Each partition's ledger offset.
    offsets: list[int]
    peers: int


async def take_snapshot(settings: Settings, path: Path, *, trim: bool) -> Contents:
    """Workers may go on meanwhile. The ledger is trimmed only once the file has been read back."""
    state = RedisState(settings)
    async with open_admin(settings) as admin:
        metadata = Metadata(
            prefix=settings.prefix,
            partitions=state.partitions,
            ledger_id=(await _ledger(admin)).id,
            taken_at=datetime.now(UTC),
        )
        write_snapshot(path, metadata, _copies(state, metadata))
        contents = verify_snapshot(path)
        await _check_against_ledger(admin, path, contents)
        if trim:
            await admin.trim({(LEDGER, n): offset for n, offset in enumerate(contents.offsets)})
    return contents


def _copies(state: RedisState, metadata: Metadata) -> Iterator[PartitionCopy]:
    for partition in range(metadata.partitions):
        copy = state.copy(partition)
        if copy.ledger_id != metadata.ledger_id:
            raise Failure("the state in Redis was folded from a ledger that has since been deleted")
        yield copy


def verify_snapshot(path: Path) -> Contents:
    """Read the whole file. Raises Failure or LedgerError unless this release can use it."""
    offsets, peers = [], 0
    for copy in read_snapshot(path):
        if copy.header is not None:
            decode_header(copy.header)
        offsets.append(copy.offset)
        peers += len(copy.peers)
    return Contents(read_metadata(path), offsets, peers)


async def restore_snapshot(settings: Settings, path: Path) -> Contents:
    """Replace the state, each partition atomically. Running workers are fenced, and reload."""
    contents = verify_snapshot(path)
    async with open_admin(settings) as admin:
        ends = await _check_against_ledger(admin, path, contents)
    with redis_errors(settings), connect_redis(settings) as redis:
        for copy in read_snapshot(path):
            _replace(redis, keys_of(settings, copy.partition), copy, ends[copy.partition])
    return contents


async def rebuild_cluster(settings: Settings) -> int:
    """Returns the number of partitions that the workers will rebuild."""
    async with open_admin(settings) as admin:
        parts = [(LEDGER, number) for number in range((await _ledger(admin)).partitions)]
        if any((await admin.starts(parts)).values()):
            raise Failure(
                "the ledger was trimmed: run `bluffwatch restore` with a snapshot instead"
            )
    return ask_for_rebuild(settings)


async def _ledger(admin: Admin) -> Topic:
    if not (found := await admin.describe([LEDGER])):
        raise Failure(f"Kafka has no topic {admin.settings.topic(LEDGER)}: check --prefix")
    return found[LEDGER]


async def _check_against_ledger(admin: Admin, path: Path, contents: Contents) -> list[int]:
    """Returns where each partition of the ledger ends."""
    ledger, name, metadata = await _ledger(admin), admin.settings.topic(LEDGER), contents.metadata
    if (ledger.id, ledger.partitions) != (metadata.ledger_id, metadata.partitions):
        raise Failure(
            f"{path} belongs to the ledger {metadata.prefix}.{LEDGER} with id {metadata.ledger_id} "
            f"and {metadata.partitions} partitions, but {name} has id {ledger.id} and "
            f"{ledger.partitions}"
        )
    parts = [(LEDGER, number) for number in range(ledger.partitions)]
    starts, ends = await admin.starts(parts), await admin.ends(parts)
    for part, offset in zip(parts, contents.offsets, strict=True):
        if not starts[part] <= offset <= ends[part]:
            raise Failure(
                f"{path} leaves partition {part[1]} at offset {offset}, but {name} holds "
                f"{starts[part]} to {ends[part]}: the ledger cannot continue this snapshot"
            )
    return [ends[part] for part in parts]


def _replace(redis: Client, keys: Keys, copy: PartitionCopy, ledger_end: int) -> None:
    drafts = keys.written_by(f"restoring-{secrets.token_hex(4)}")
    entries = {key: 0 for key in copy.cells if key[0] == INDEXED}
    is_old = copy.header is not None and decode_header(copy.header).needs_migration
    fields: dict[str, Any] = {key: value for key, value in copy.cells.items() if key[0] != INDEXED}
    fields |= {
        layout.FORMAT: STORE_FORMAT - is_old,
        layout.ENTRIES: len(entries),
        layout.LEDGER_ID: copy.ledger_id,
        layout.OFFSET: copy.offset,
        layout.READY_AT: ledger_end,
        layout.PEERS: len(copy.peers),
    }
    if copy.header is not None:
        fields[layout.HEADER] = copy.header
        fields[layout.GRACE] = int(decode_header(copy.header).grace_pending)
    try:
        contents: list[dict[str, Any]] = [fields, copy.peers, entries]
        for key, values in zip(drafts, contents, strict=True):
            items = iter(values.items())
            while piece := dict(islice(items, _FIELDS_PER_WRITE)):
                write = redis.zadd if values is entries else redis.hset
                write(key, mapping=piece)
                redis.expire(key, _DRAFT_SECONDS)
        sizes = len(fields), len(copy.peers), len(entries)
        if not redis.eval(script("swap"), 6, *keys, *drafts, *sizes):
            raise Failure(f"Redis lost part of partition {copy.partition} meanwhile: try again")
    finally:
        redis.unlink(*drafts)
