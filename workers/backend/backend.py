"""The one way in to a deployment, whichever runtime it uses. `workers/open.py` chooses one."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, aclosing, contextmanager
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.outputs import OutputTopic, Rejection
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.peers import PeerAlerts
from bluffwatch.streams.intake.ledger import LedgerRecord
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.backend.cursors import Bounds, Cursor
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.state import PartitionCopy, StoredState
from bluffwatch.workers.backend.submission import Outgoing, Submission

T = TypeVar("T")


class VerdictBatch(NamedTuple):
    verdicts: list[bytes]
    # Where to go on from.
    cursor: str
    # Whether all that was published before the reading began has now been read.
    caught_up: bool


class Item(NamedTuple):
    """An output as it was published. With no `body`, it only marks how far the log was searched."""

    partition: int
    offset: int
    body: bytes | None


class Backend(ABC):
    """Use it with `with`. Calls raise `Failure`, or `Unavailable` if waiting may help.

    The plain methods block. The async ones must all run on one event loop.
    """

    # Whether `verdicts` waits for the backend to come back, once it has been following it.
    reconnects: ClassVar[bool] = False

    def __init__(self) -> None:
        self._resources = ExitStack()
        self._unfinished: set[AsyncGenerator[Any, None]] = set()

    @abstractmethod
    def send(self, events: Sequence[Outgoing]) -> list[Rejection]:
        """Send as the operator, and return once the events are durable.

        A rejection's `position.index` is the event's place in `events`. A cluster reports its
        rejections later, on the rejected topic.
        """

    @abstractmethod
    def fleet(self) -> AbstractContextManager[Fleet]:
        """Answers about peers. Keep the block short: it may hold a database transaction."""

    @abstractmethod
    def follow(self, cursor: str) -> AsyncGenerator[VerdictBatch, None]:
        """Verdicts from `START`, `END` or an earlier batch's cursor, in order for each peer.

        The first batch comes at once, and then one at least every few seconds, even if it is
        empty. Raises CursorExpired rather than miss a verdict.
        """

    def subject_id(self) -> str | None:
        """Whom the token binds this caller to. None may speak as anyone."""
        return None

    def token_teams(self) -> list[str] | None:
        """The teams that the token limits this caller to. None reaches the whole fleet."""
        return None

    def require_verdicts(self) -> None:  # noqa: B027
        """Raise Failure now if the settings name nowhere to read verdicts from."""

    def verdicts(
        self,
        cursor: str,
        *,
        forever: bool = False,
        on_outage: Callable[[Unavailable], None] = lambda _: None,
    ) -> Iterator[bytes]:
        """`follow` for a blocking caller. Unless `forever`, it ends once it has caught up."""

        def read_on(batch: VerdictBatch, rest: Iterator[VerdictBatch]) -> Iterator[bytes]:
            yield from batch.verdicts
            reported = False
            while forever or not batch.caught_up:
                try:
                    batch = next(rest)
                except Unavailable as outage:
                    if not (forever and self.reconnects):
                        raise
                    if not reported:
                        on_outage(outage)
                    reported = True
                    time.sleep(1)
                    rest = self._blocking(self.follow(batch.cursor))
                else:
                    reported = False
                    yield from batch.verdicts

        batches = self._blocking(self.follow(cursor))
        # The first batch is read now, so that `END` means the time of this call.
        return read_on(next(batches), batches)

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the backend's own event loop, for a caller that has none."""
        return self._runner.run(work)

    async def disconnect(self) -> None:
        """Close what belongs to the event loop. Only a caller with its own loop calls this."""
        while self._unfinished:
            await self._unfinished.pop().aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @cached_property
    def _runner(self) -> asyncio.Runner:
        runner = self._resources.enter_context(asyncio.Runner())
        self._resources.callback(lambda: runner.run(self.disconnect()))
        return runner

    def _blocking(self, items: AsyncGenerator[T, None]) -> Iterator[T]:
        async def step() -> list[T]:
            self._unfinished.discard(items)
            async for item in items:
                self._unfinished.add(items)
                return [item]
            return []

        while found := self.run(step()):
            yield found[0]


class DirectBackend(Backend):
    """A backend that reaches the storage itself, as a server, the audit and the export must."""

    name: ClassVar[Literal["embedded", "cluster"]]
    # Whether events are folded by the time that `append` returns.
    folds: ClassVar[bool]
    # How many requests may read the feeds at once.
    max_followers: ClassVar[int]

    # Events

    @abstractmethod
    async def append(self, submission: Submission) -> list[Rejection]:
        """Return once the events are durable, with any further rejections, placed in the body."""

    # State

    @abstractmethod
    def state(self) -> AbstractContextManager[StoredState]: ...

    @abstractmethod
    def revision(self) -> object:
        """A value that differs once the state has changed."""

    async def alerts(self) -> tuple[list[PeerAlerts], Cursor]:
        """What fires, and a cursor before every verdict that this does not reflect."""
        cursor = await self.verdicts_stored()
        return await asyncio.to_thread(self.ask, Fleet.alerts), cursor

    async def verdicts_stored(self) -> Cursor:
        """State that is read from now on reflects every verdict before this cursor."""
        return (await self.bounds("verdicts")).end

    @contextmanager
    def fleet(self) -> Iterator[Fleet]:
        with self.state() as state:
            yield Fleet(state)

    def ask(self, question: Callable[[Fleet], T]) -> T:
        """One use of `fleet`, in a form that can be handed to a thread."""
        with self.fleet() as fleet:
            return question(fleet)

    def policy(self) -> Policy:
        return self.ask(Fleet.policy).policy

    async def current_policy(self) -> Policy:
        """For a server. One that folds has the policy at hand, and needs no thread."""
        return self.policy() if self.folds else await asyncio.to_thread(self.policy)

    def assess(self, claim: Claim) -> bytes:
        return self.ask(lambda fleet: fleet.assess_json(claim))

    def assess_at_once(self, claim: Claim) -> bytes | None:
        """The assessment, if it can be had sooner than a thread could start."""
        return None

    # Outputs

    @abstractmethod
    async def bounds(self, topic: OutputTopic) -> Bounds: ...

    @abstractmethod
    def outputs(
        self, topic: OutputTopic, start: Cursor, owner: str | None = None, *, raw: bool = False
    ) -> AsyncGenerator[list[Item], None]:
        """Batches without end, and an empty one in each quiet second.

        `owner` keeps only one peer's outputs, or one sender's rejections. Each body is one line
        of JSON, unless `raw` asks for whatever the log holds.
        """

    async def follow(self, cursor: str) -> AsyncGenerator[VerdictBatch, None]:
        bounds = await self.bounds("verdicts")
        at = bounds.find(cursor)
        yield VerdictBatch([], str(at), at.has_reached(bounds.end))
        async with aclosing(self.outputs("verdicts", at, raw=True)) as batches:
            async for items in batches:
                at = at.past(item[:2] for item in items)
                verdicts = [item.body for item in items if item.body is not None]
                yield VerdictBatch(verdicts, str(at), at.has_reached(bounds.end))

    # The ledger

    @property
    @abstractmethod
    def partitions(self) -> int: ...

    @abstractmethod
    def ledger(self, partition: int, start: int, end: int | None) -> Iterator[list[LedgerRecord]]:
        """Batches of records. With no `end`, to where the ledger ends now."""

    @abstractmethod
    def copy(self, partition: int) -> PartitionCopy: ...

    @abstractmethod
    def keeps_every_verdict(self) -> bool:
        """False once retention has removed some."""
