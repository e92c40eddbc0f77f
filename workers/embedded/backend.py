"""The embedded runtime's backend: a data folder, as a command and as its own server see it."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    aclosing,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import cached_property
from typing import TypeVar

from msgspec import structs

from bluffwatch.schemas.events import Claim, PolicyChange
from bluffwatch.schemas.outputs import OUTPUT_TOPICS, OutputTopic, Rejection
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.errors import DamagedState
from bluffwatch.streams.intake.checkpoints import Piece
from bluffwatch.streams.intake.ledger import LedgerRecord, decode_record
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.backend import Backend, DirectBackend, Item, VerdictBatch
from bluffwatch.workers.backend.cursors import Bounds, Cursor
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.backend.policy_file import read_policy
from bluffwatch.workers.backend.server import ServerAddress, ServerOptions
from bluffwatch.workers.backend.state import PartitionCopy, StoredState
from bluffwatch.workers.backend.submission import Outgoing, Submission, submission_of
from bluffwatch.workers.embedded.engine import Engine, running_engine
from bluffwatch.workers.embedded.folder import FolderInUse, read_address
from bluffwatch.workers.embedded.reader import Readers, StoreView, require_store
from bluffwatch.workers.embedded.runs import bounds_of

log = logging.getLogger(__name__)

T = TypeVar("T")

_ROWS_AT_ONCE = 1000
# Every reader of a feed may hold one batch.
_BYTES_AT_ONCE = 256 * 1024
_ROWS_SEARCHED = 50_000
_RECORDS_AT_ONCE = 32
_POLL_SECONDS = 0.2
# How long a command waits for another command to let go of the folder.
_PATIENCE_SECONDS = 30
# How long a server waits: enough for a killed server to be gone, or a command to finish its write.
_LOCK_SECONDS = 2


class EmbeddedBackend(DirectBackend):
    """A folder, whether or not a server runs on it. Only sending creates it, if `data` names it."""

    name = "embedded"
    folds = True
    max_followers = 1000
    # With none kept open, a reader notices when the folder is replaced by another.
    _idle_connections = 0

    def __init__(
        self, settings: Settings, connect: Callable[[ServerAddress], Backend] | None = None
    ) -> None:
        """`connect` reaches a server that holds the folder, so that events can go through it."""
        super().__init__()
        self._settings = settings
        self._folder = settings.data_folder
        self._connect = connect
        # The writer closes last, since only it can merge the write-ahead log into the file.
        self._writing = self._resources.enter_context(ExitStack())
        readers = Readers(self._folder, self._idle_connections)
        self._readers = self._resources.enter_context(closing(readers))

    def send(self, events: Sequence[Outgoing]) -> list[Rejection]:
        if not events:
            return []
        if isinstance(self._writer, Backend):
            return self._writer.send(events)
        submission = submission_of(events)
        rejected = self._writer.submit(submission).result()
        self._writer.wait_until_settled()
        return submission.receipt(rejected, folded=True).rejected

    async def append(self, submission: Submission) -> list[Rejection]:
        if isinstance(self._writer, Backend):
            raise FolderInUse(f"{self._folder} is in use by a server: send through it")
        return await asyncio.wrap_future(self._writer.submit(submission))

    @cached_property
    def _writer(self) -> Engine | Backend:
        """An engine of our own, or else the server that holds the folder."""
        if not self._settings.data:
            require_store(self._folder)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                engine = running_engine(self._folder, ServerOptions(), Observer(), _POLL_SECONDS)
                return self._writing.enter_context(engine)
            except FolderInUse:
                if self._connect and (address := read_address(self._folder)):
                    return self._writing.enter_context(self._connect(address))
                if time.monotonic() > deadline:
                    raise

    def state(self) -> AbstractContextManager[StoredState]:
        return self._readers.view()

    def revision(self) -> object:
        with self._readers.view() as view:
            return view.bounds("ledger")[1], view.latest_run

    def require_verdicts(self) -> None:
        require_store(self._folder)

    async def bounds(self, topic: OutputTopic) -> Bounds:
        return await self._read(lambda view: bounds_of(view, topic))

    async def outputs(
        self, topic: OutputTopic, start: Cursor, owner: str | None = None, *, raw: bool = False
    ) -> AsyncGenerator[list[Item], None]:
        async with aclosing(self._batches(topic, start, owner)) as batches:
            async for items, _ in batches:
                yield items

    async def follow(self, cursor: str) -> AsyncGenerator[VerdictBatch, None]:
        # The log's name changes whenever a writer starts, and the cursors must keep up with it.
        bounds = await self.bounds("verdicts")
        start = bounds.find(cursor)
        yield VerdictBatch([], str(start), start.has_reached(bounds.end))
        async with aclosing(self._batches("verdicts", start, None)) as batches:
            async for items, at in batches:
                verdicts = [item.body for item in items if item.body is not None]
                yield VerdictBatch(verdicts, str(at), at.has_reached(bounds.end))

    async def _batches(
        self, topic: OutputTopic, at: Cursor, owner: str | None
    ) -> AsyncGenerator[tuple[list[Item], Cursor], None]:
        """Each with the cursor after it."""

        def read(view: StoreView) -> tuple[list[Item], Cursor]:
            bounds = bounds_of(view, topic, at.log)
            start = bounds.resume(at)
            (first,), (end,) = start.offsets, bounds.end.offsets
            if first == end:
                return [], start
            end = min(end, first + _ROWS_SEARCHED)
            rows = view.outputs(topic, first, end, owner, _ROWS_AT_ONCE)
            items, size = [], 0
            for number, body in rows:
                items.append(Item(0, number, body))
                if (size := size + len(body)) >= _BYTES_AT_ONCE:
                    break
            if len(items) < _ROWS_AT_ONCE and size < _BYTES_AT_ONCE:
                items.append(Item(0, end - 1, None))
            return items, start.past([items[-1][:2]])

        items, at = await self._read(read)
        while True:
            if not (quiet := not items):
                yield items, at
            found = await self._wait_for_more(topic, at, quiet=quiet)
            items, at = await self._read(read) if found else ([], at)
            if not items:
                yield [], at

    async def _wait_for_more(self, topic: OutputTopic, at: Cursor, *, quiet: bool) -> bool:
        """False if the log surely ends at the cursor. Only reading it can tell here."""
        await asyncio.sleep(_POLL_SECONDS if quiet else 0)
        return True

    async def _read(self, read: Callable[[StoreView], T]) -> T:
        def in_view() -> T:
            with self._readers.view() as view:
                return read(view)

        return await asyncio.to_thread(in_view)

    @property
    def partitions(self) -> int:
        return 1

    def ledger(self, partition: int, start: int, end: int | None) -> Iterator[list[LedgerRecord]]:
        # A few records to a view, since the write-ahead log grows for as long as one is held.
        while end is None or start < end:
            with self._readers.view() as view:
                first, last = view.bounds("ledger")
                end = last if end is None else end
                if start < first or last < end:
                    raise Unavailable("the store was trimmed or restored meanwhile: try again")
                records = list(view.ledger(start, min(end - start, _RECORDS_AT_ONCE)))
            yield from ([decode_record(data)] for data in records)
            start += _RECORDS_AT_ONCE

    def copy(self, partition: int) -> PartitionCopy:
        with self._readers.view() as view:
            end = view.bounds("ledger")[1]
            peers, cells = dict(view.peers()), dict(view.all_cells())
            return PartitionCopy(0, view.store_id, end, view.header(), peers, cells)

    def checkpoint(self) -> Iterator[Piece]:
        """What the ledger is folded from, once the store has been upgraded or trimmed."""
        with self._readers.view() as view:
            if view.is_old:
                raise Failure(f"run `bluffwatch serve` once on {self._folder}, to upgrade it")
            yield from view.checkpoint()

    @property
    def ledger_end(self) -> int:
        with self._readers.view() as view:
            return view.bounds("ledger")[1]

    @property
    def is_trimmed(self) -> bool:
        with self._readers.view() as view:
            return view.bounds("ledger")[0] > 0

    def keeps_every_verdict(self) -> bool:
        return True


class ServedBackend(EmbeddedBackend):
    """The folder as its own server sees it. The engine is at hand, so reads need not poll."""

    _idle_connections = 8

    def __init__(self, settings: Settings, engine: Engine) -> None:
        super().__init__(settings)
        self._writer = self._engine = engine
        self._ends = engine.store.ends
        self._grown = {topic: asyncio.Event() for topic in OUTPUT_TOPICS}

    @contextmanager
    def state(self) -> Iterator[StoredState]:
        try:
            with self._current_state() as state:
                yield state
        except DamagedState as damage:
            self._engine.repair(damage)
            raise

    @contextmanager
    def _current_state(self) -> Iterator[StoredState]:
        # The file says how far the ledger goes: the engine may not have noted its last commit yet.
        with self._readers.view() as view:
            unfolded = view.unfolded
            if not unfolded:
                yield view.tables
                return
        # Having the engine store its state costs less than folding the ledger's end again.
        stored = self._engine.wait_for_state(unfolded.stop)
        with self._readers.view() as view:
            yield view.tables if stored else view

    def assess(self, claim: Claim) -> bytes:
        with suppress(DamagedState):
            if assessment := self._engine.store.assess(claim, wait=True):
                return assessment
        return super().assess(claim)

    def policy(self) -> Policy:
        return self._engine.store.policy

    def assess_at_once(self, claim: Claim) -> bytes | None:
        return self._engine.store.assess(claim, wait=False)

    def ask(self, question: Callable[[Fleet], T]) -> T:
        try:
            return super().ask(question)
        except DamagedState:
            # By now `state` has had it repaired.
            return super().ask(question)

    def revision(self) -> object:
        return self._engine.store.ends["ledger"], self._engine.store.logs["verdicts"]

    async def _wait_for_more(self, topic: OutputTopic, at: Cursor, *, quiet: bool) -> bool:
        store, grown = self._engine.store, self._grown[topic]
        if at == (store.logs[topic], (store.ends[topic],)):
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await grown.wait()
        return at != (store.logs[topic], (store.ends[topic],))

    def wake_followers(self) -> None:
        before, self._ends = self._ends, self._engine.store.ends
        for topic in OUTPUT_TOPICS:
            if self._ends[topic] != before[topic]:
                self._grown[topic].set()
                self._grown[topic] = asyncio.Event()


@asynccontextmanager
async def serve_folder(
    settings: Settings, options: ServerOptions, observer: Observer
) -> AsyncIterator[ServedBackend]:
    folder, loop = settings.data_folder, asyncio.get_running_loop()
    policy = read_policy(settings.policy) if settings.policy else None
    if policy is not None and not options.keep_statements:
        policy = structs.replace(policy, store_statements=False)
    with (
        running_engine(folder, options, observer, _LOCK_SECONDS) as engine,
        ServedBackend(settings, engine) as backend,
    ):

        def on_commit() -> None:
            loop.call_soon_threadsafe(backend.wake_followers)

        engine.on_commit = on_commit
        if policy is not None and engine.policy_at_start is None:
            await backend.append(submission_of([(PolicyChange(policy=policy, initial=True), None)]))
        elif policy is not None and policy != backend.policy():
            log.warning(
                "%s is ignored, because %s already has a policy: `bluffwatch policy` changes it",
                settings.policy,
                folder,
            )
        if not options.keep_statements and backend.policy().store_statements:
            # The switch is stored, so that commands on this folder obey it too.
            private = structs.replace(backend.policy(), store_statements=False)
            await backend.append(submission_of([(PolicyChange(policy=private), None)]))
        yield backend
