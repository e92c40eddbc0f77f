"""The claims that the detector tests, in the order they were made, and its checkpoints.

Failures and successes often come back at different speeds, so a test in the order of the outcomes
would accuse honest peers. A claim takes its place here when it is made, and its outcome follows.
"""

from typing import Final

from msgspec import Struct, msgpack

from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.calibration.detector.detector import Detector

PAGE_SIZE: Final = 128
# There is a checkpoint before each block of outcomes.
BLOCK: Final = 1024
# A correction reaches the detector if it is of one of the last 16,384 tested outcomes.
BLOCKS_KEPT: Final = 16
# How far back the start of a fault is looked for.
LOOKBACK: Final = BLOCK
_SPAN: Final = (BLOCKS_KEPT + 2) * BLOCK + LOOKBACK

# The least and the most outcomes that wait for an open claim before it is passed.
_LEAST_PATIENCE: Final = 5
_MOST_PATIENCE: Final = 4096
_NEARLY_ALL: Final = 0.9
_DEPTH_FADE: Final = 0.9


class Checkpoint(Struct, array_like=True, gc=False):
    """The packed detector after outcome number `after`, and the δ and α that it had bet under."""

    after: int
    tolerance: float
    budget: float
    detector: bytes

    def thaw(self) -> Detector:
        return _decode(self.detector)


PAGE: Final = CellKind("h", list[int])
CHECKPOINT: Final = CellKind("k", Checkpoint)
_decode = msgpack.Decoder(Detector).decode


@fast_fields
class History(Struct, array_like=True, gc=False):
    """Claims are numbered from 1, for life. Those up to `origin` cannot be tested again."""

    count: int = 0
    origin: int = 0
    # The peer's strikes at the origin.
    origin_strikes: int = 0
    tail: list[int] = []
    # How many of the last claims await their turn, and how many of those have an outcome.
    waiting: int = 0
    ready: int = 0
    # The last claim that has an outcome or has expired, and the last that is overdue.
    newest: int = 0
    lapsed: int = 0
    # The most claims by which one has lately been overtaken before its outcome came.
    depth: int = 0
    # Each fresh start: how many claims had had their turn, and how many there were.
    starts: list[tuple[int, int]] = []

    @property
    def done(self) -> int:
        return self.count - self.waiting

    @property
    def start(self) -> int:
        """The claims up to this one came before the last fresh start."""
        return self.starts[-1][1] if self.starts else self.origin

    @property
    def reach(self) -> int:
        """The detector can be run again from just after this claim."""
        return max(self.origin, (self.done // BLOCK - BLOCKS_KEPT) * BLOCK)

    def append(self, ctx: Context, entry: int) -> int:
        self.tail.append(entry)
        self.waiting += 1
        self.count = count = self.count + 1
        if not count % PAGE_SIZE:
            ctx.cells.put(PAGE.key(ctx.peer_id, count // PAGE_SIZE - 1), self.tail)
            self.tail = []
        return count

    def page_of(self, ctx: Context, number: int, *, to_change: bool = False) -> list[int]:
        """The page that holds a claim, at `(number - 1) % PAGE_SIZE`."""
        if number > self.count - len(self.tail):
            return self.tail
        key = PAGE.key(ctx.peer_id, (number - 1) // PAGE_SIZE)
        page = ctx.cells.get(PAGE, key)
        if page is None:
            raise HistoryGone(key)
        if to_change:
            ctx.cells.put(key, page)
        return page

    def may_pass(self, number: int) -> bool:
        """Whether to wait no longer for this open claim. Any answer here keeps the guarantee."""
        if number > self.newest:
            return False
        if number <= self.lapsed:
            return True
        ready = self.ready
        return ready > _LEAST_PATIENCE and (
            ready > 2 * self.depth
            or ready > _MOST_PATIENCE
            or ready > _NEARLY_ALL * (self.newest - number + 1)
        )

    def end_page(self, ctx: Context) -> None:
        """A page has had its turn: forget what has gone out of reach."""
        done = self.done
        self.depth = int(self.depth * _DEPTH_FADE ** min(1.0, PAGE_SIZE / (self.depth + 1)))
        old_page = (done - _SPAN) // PAGE_SIZE - 1
        if old_page >= 0:
            ctx.cells.delete(PAGE.key(ctx.peer_id, old_page))
        # One more is kept, for a correction that was within reach when it came.
        old_block = done // BLOCK - BLOCKS_KEPT - 2
        if old_block > 0 and not done % BLOCK:
            ctx.cells.delete(CHECKPOINT.key(ctx.peer_id, old_block))
        while len(self.starts) > 1 and self.starts[0][1] < done - _SPAN:
            del self.starts[0]

    def keys(self, peer_id: str) -> list[str]:
        """Every cell that it may have."""
        first = max(self.done - _SPAN - BLOCK, 0)
        pages = range(first // PAGE_SIZE, self.count // PAGE_SIZE)
        blocks = range(max(first // BLOCK, 1), self.done // BLOCK + 1)
        return [PAGE.key(peer_id, n) for n in pages] + [CHECKPOINT.key(peer_id, n) for n in blocks]

    def between(self, ctx: Context, after: int, through: int) -> list[int]:
        """The outcomes with numbers above `after`, up to `through`."""
        if through <= after:
            return []
        tail_page = self.count // PAGE_SIZE
        first, last = after // PAGE_SIZE, (through - 1) // PAGE_SIZE
        keys = [PAGE.key(ctx.peer_id, page) for page in range(first, min(last + 1, tail_page))]
        ctx.cells.prefetch(keys)
        entries: list[int] = []
        for key in keys:
            page = ctx.cells.get(PAGE, key)
            if page is None:
                raise HistoryGone(key)
            entries += page
        if last == tail_page:
            entries += self.tail
        return entries[after - first * PAGE_SIZE : through - first * PAGE_SIZE]

    def save(self, ctx: Context, after: int, detector: Detector) -> None:
        """Keep the detector as it stands after a block's last outcome."""
        policy = ctx.policy
        ctx.cells.put(
            CHECKPOINT.key(ctx.peer_id, after // BLOCK),
            Checkpoint(
                after, policy.tolerance, policy.false_accusation_budget, msgpack.encode(detector)
            ),
        )

    def checkpoint(self, ctx: Context, number: int) -> Checkpoint:
        """The last checkpoint from before an outcome that is within reach."""
        block = (number - 1) // BLOCK
        if block * BLOCK <= self.origin:
            policy, fresh = ctx.policy, msgpack.encode(Detector(strikes=self.origin_strikes))
            return Checkpoint(self.origin, policy.tolerance, policy.false_accusation_budget, fresh)
        key = CHECKPOINT.key(ctx.peer_id, block)
        found = ctx.cells.get(CHECKPOINT, key)
        if found is None:
            raise HistoryGone(key)
        return found


class HistoryGone(LookupError):
    """A cell is missing. Only a reader can meet this, when the fold has overtaken it."""
