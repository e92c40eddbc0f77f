"""A partition's state in Redis, as its one owner reads and writes it."""

import asyncio
import secrets
from collections.abc import Generator, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain
from typing import Any

from bluffwatch.streams.base.cells import ENTRY, INDEXED, Source, scan
from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.streams.base.steps import run_through
from bluffwatch.streams.fold.fold import Changes, Fold
from bluffwatch.streams.fold.partition.patches import Patcher, completed, read_peers
from bluffwatch.streams.intake.checkpoints import Piece, in_pieces
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.redis import layout
from bluffwatch.workers.cluster.redis.client import Client, redis_errors
from bluffwatch.workers.cluster.redis.layout import STORE_FORMAT, Status, keys_of, status_from

Commands = Sequence[Sequence[object]]


class Fenced(Exception):
    """The stored state is not what this owner left: it was taken over, rolled back or wiped."""


@cache
def script(name: str) -> str:
    return files(__package__).joinpath(f"{name}.lua").read_text(encoding="utf-8")


class PartitionStore:
    """Calls block. Every read and write raises Fenced unless owner and offset are still ours."""

    def __init__(self, settings: Settings, redis: Client, partition: int) -> None:
        self._settings = settings
        self._redis = redis
        self._partition = partition
        self._keys = keys_of(settings, partition)
        self._owner = secrets.token_hex(12).encode()
        self._writing = self._keys.written_by(self._owner.decode())
        self._claimed = ("", 0, 0)
        self._patcher = Patcher()
        self.offset = self.ready_at = 0
        # The offset of a commit that is on its way. Reads may find the state before it or after.
        self._sent: int | None = None
        self.source = Source(self.peers, self.cells, self.scan)

    def claim(self, ledger_id: str, published: int, ledger_end: int) -> tuple[Status, bytes | None]:
        """Fence the last owner, and return the status and the header.

        State that is missing, or older than `published`, is closed to readers until `ledger_end`.
        """
        self._patcher = Patcher()
        self._claimed = (ledger_id, published, ledger_end)
        arguments = (STORE_FORMAT, ledger_id, self._owner, published, ledger_end)
        with redis_errors(self._settings):
            # Use a transaction, so that a Redis that forbids them fails here and not in a commit.
            transaction = self._redis.pipeline(transaction=True)
            transaction.execute_command("EVAL", script("claim"), 3, *self._keys, *arguments)
            *fields, header = transaction.execute()[0]
        status = status_from(fields)
        if status is None or status.ledger_id != ledger_id:
            raise LedgerError(
                f"{self._keys.state} in Redis was folded from another ledger than today's "
                f"{self._settings.topic('ledger')}: use a new --prefix"
            )
        self.offset, self.ready_at = status.offset, status.ready_at
        return status, header

    def peer_ids(self) -> list[str]:
        with redis_errors(self._settings):
            found = [peer_id for peer_id, _ in layout.items_of(self._redis, self._keys.peers)]
        self.check()
        return found

    def peers(self, peer_ids: Sequence[str]) -> Sequence[bytes | None]:
        key = self._keys.peers
        return read_peers(lambda ids: self._read("HMGET", key, *ids), self.cells, peer_ids)

    def scan(self, start: str, end: str, limit: int) -> Sequence[str]:
        found = self._read(*layout.scan_command(self._keys, start, end, limit))
        return [key.decode() for key in found]

    def cells(self, keys: Sequence[str]) -> Sequence[bytes | None]:
        """The fold's CellSource. Fenced too, or a repeated output could differ from the first."""
        with redis_errors(self._settings):
            values: list[bytes | None] = self._redis.hmget(
                self._keys.state, [*keys, layout.OWNER, layout.OFFSET]
            )
        self._verify(*values[-2:])
        del values[-2:]
        return values

    def check(self) -> None:
        """Notice a takeover or a loss, even when there is nothing to commit."""
        self._read()

    def _read(self, *command: object) -> Any:
        """The command's reply, if afterwards the state is still ours, and whole."""
        keys, fields = self._keys, (layout.OWNER, layout.OFFSET, layout.PEERS, layout.ENTRIES)
        # A commit on its way may fall between the replies, but only once.
        for _ in range(1 if self._sent is None else 2):
            with redis_errors(self._settings):
                reading = self._redis.pipeline(transaction=False)
                if command:
                    reading.execute_command(*command)
                reading.hmget(keys.state, fields).hlen(keys.peers).zcard(keys.entries)
                *reply, (owner, offset, *stated), peers, entries = reading.execute()
            self._verify(owner, offset)
            if [int(each or 0) for each in stated] == [peers, entries]:
                return reply[0] if command else None
        raise self._fenced()

    def migrate(self, fold: Fold) -> Iterator[None]:
        """Migrate the state where it lies, if it is old. Each step is stored before its yield."""
        if fold.header.needs_migration:
            for _ in fold.migrate(self.peer_ids()):
                self.commit(fold.take_changes(), self.offset, fold.header.grace_pending)
                yield

    def pieces(self) -> Iterator[Piece]:
        """The whole state. The last piece comes only if it was ours throughout."""

        def cells() -> Iterator[tuple[str, bytes]]:
            yield from layout.cells_of(self._redis, self._keys)
            entries = scan(self.scan, {}, INDEXED, chr(ord(INDEXED) + 1))
            yield from ((key, ENTRY) for key in entries)
            self.check()

        with redis_errors(self._settings):
            peers = completed(layout.items_of(self._redis, self._keys.peers), self.peers)
            yield from in_pieces(self.offset, self.header(), peers, cells())

    def header(self) -> bytes | None:
        return self.cells([layout.HEADER])[0] or None

    def is_damaged(self) -> bool:
        return self.cells([layout.DAMAGED])[0] == b"1"

    def mark(self, *, is_old: bool) -> None:
        self._set(layout.FORMAT, STORE_FORMAT - is_old)

    def mark_damaged(self, is_damaged: bool = True) -> None:
        self._set(layout.DAMAGED, int(is_damaged))

    def start_afresh(self) -> None:
        """Drop the state. Readers are refused until it has been folded again."""
        # A claim starts afresh where it finds no valid offset.
        self._write([], -1)
        self.claim(*self._claimed)

    def _set(self, field: str, value: int) -> None:
        self._write([("HSET", self._writing.state, field, value)], self.offset)

    def commit(self, changes: Changes, offset: int, grace_pending: bool) -> None:
        """Store the changes and a later offset, all or nothing."""
        self._write(run_through(self.prepare(changes, grace_pending)), offset)

    async def commit_prepared(self, commands: Commands, offset: int) -> None:
        """Like `commit`, from a thread. Meanwhile, read nothing that it changes."""
        self._sent = offset
        await asyncio.to_thread(self._send, commands, offset)
        self.offset, self._sent = offset, None

    def prepare(self, changes: Changes, grace_pending: bool) -> Generator[None, None, Commands]:
        """A commit's writes, worked out in short steps. They must be the next that are stored."""
        state, peers, index = self._writing
        records: dict[str, bytes | None] = {}
        patches: dict[str, bytes | None] = {}
        for peer_id, packed in changes.peers.items():
            record, patch = self._patcher.split({peer_id: packed})
            records |= record
            patches |= patch
            yield
        fields: list[Any] = [layout.HEADER, changes.header, layout.GRACE, int(grace_pending)]
        deleted: list[str] = []
        entered: list[Any] = []
        removed: list[str] = []
        for key, value in chain(changes.cells.items(), patches.items()):
            if value is None:
                (removed if key[0] == INDEXED else deleted).append(key)
            elif key[0] == INDEXED:
                entered += (0, key)
            else:
                fields += (key, value)
        kept = (each for each in records.items() if each[1] is not None)
        writes: list[tuple[Any, ...]] = [
            ("HSET", state, *fields),
            ("HDEL", state, *deleted),
            ("HSET", peers, *chain.from_iterable(kept)),
            ("HDEL", peers, *(key for key, packed in records.items() if packed is None)),
            ("ZADD", index, *entered),
            ("ZREM", index, *removed),
        ]
        return [each for each in writes if len(each) > 2]

    def _write(self, commands: Commands, offset: int) -> None:
        self._send(commands, offset)
        self.offset = offset

    def _send(self, commands: Commands, offset: int) -> None:
        """The writes are plain commands between two scripts that fence them.

        Writing from a script would double Redis's work, and a WATCH is silently lost when the
        client reconnects.
        """
        keys = (6, *self._keys, *self._writing)
        with redis_errors(self._settings):
            transaction = self._redis.pipeline(transaction=True)
            add = transaction.execute_command
            add("EVAL", script("commit_open"), *keys, self._owner, self.offset)
            for command in commands:
                add(*command)
            add("EVAL", script("commit_close"), *keys, self._owner, offset)
            stored = transaction.execute()[-1]
        if not stored:
            raise self._fenced()

    def _verify(self, owner: bytes | None, offset: bytes | None) -> None:
        if owner != self._owner or offset is None or int(offset) not in (self.offset, self._sent):
            raise self._fenced()

    def _fenced(self) -> Fenced:
        return Fenced(f"partition {self._partition} in Redis was taken over, rolled back or wiped")


def statuses(settings: Settings, redis: Client, partitions: int) -> list[Status | None]:
    """Of every partition, whoever owns it."""
    with redis_errors(settings):
        reading = redis.pipeline(transaction=False)
        for partition in range(partitions):
            reading.hmget(keys_of(settings, partition).state, layout.STATUS_FIELDS)
        return [status_from(values) for values in reading.execute()]
