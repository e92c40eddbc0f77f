"""Each partition's counts, and its most notable peers, for a scrape.

A census reads live state, so only the thread that folds may take it, between batches.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from heapq import merge
from itertools import chain, islice, takewhile
from threading import Condition, get_ident

from bluffwatch.schemas.outputs import PEER_STATUSES
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.fold.header import Header
from bluffwatch.streams.fold.partition.listing import (
    BY_STATUS,
    LOW_ON_STAKE,
    PAGING,
    PAGING_SEVERITIES,
    team_counts,
)
from bluffwatch.workers.metrics.health import STALLED_SECONDS

_PEERS_PER_STEP = 100
# A census may use a tenth of the time since the last batch, within these bounds.
_TIME_SHARE, _MIN_SECONDS, _MAX_SECONDS = 0.1, 0.001, 0.05
# After waiting this long, a scrape takes the previous census.
TIMEOUT_SECONDS = 3.0

log = logging.getLogger(__name__)


@dataclass(slots=True)
class Census:
    policy: Policy
    clock: int
    # Each team's running counts, by the names that `listing.py` and the guards give them. The
    # peers in no team are under "".
    teams: dict[str, Counter[str]]
    # Packed copies of the peers that get series of their own, for any thread to read.
    listed: list[bytes] = field(default_factory=list)
    # By team: the peers that somebody should be paged for, and that are not among those.
    unlisted: Counter[str] = field(default_factory=Counter)


def take_census(fold: Fold, cap: int) -> Generator[None, None, Census]:
    """Yields after each short step. The fold may move on between steps, never during one."""
    fold.roster.relist()
    census = count(fold.header)
    paging = list(islice(_paging(fold.cells, census.teams), cap))
    for team, counts in census.teams.items():
        census.unlisted[team] = sum(counts[f"paging:{each}"] for each in PAGING_SEVERITIES)
    census.unlisted.subtract(team for team, _ in paging)
    peer_ids = _first(cap, chain((peer_id for _, peer_id in paging), _others(fold.cells)))
    for start in range(0, len(peer_ids), _PEERS_PER_STEP):
        yield
        census.listed += filter(None, fold.roster.packed(peer_ids[start : start + _PEERS_PER_STEP]))
    return census


def count(header: Header) -> Census:
    teams = team_counts(header.counts)
    rest = Counter({name: total for name, total in header.counts.items() if "\0" not in name})
    for counts in teams.values():
        rest.subtract(counts)
    return Census(header.policy, header.clock, {"": rest, **teams})


def _paging(cells: Cells, teams: dict[str, Counter[str]]) -> Iterator[tuple[str, str]]:
    """Teams and peers, the critical first. Teams take turns, so that none crowds out another."""
    for severity in PAGING_SEVERITIES:
        turns = deque(
            (team, _paging_in(cells, severity, team))
            for team in sorted(teams)
            if teams[team][f"paging:{severity}"]
        )
        while turns:
            team, peer_ids = turns.popleft()
            if (peer_id := next(peer_ids, None)) is not None:
                yield team, peer_id
                turns.append((team, peer_ids))


def _paging_in(cells: Cells, severity: str, team: str) -> Iterator[str]:
    """A generator, so that a team's index is read only once its turn has come."""
    for entry in PAGING.entries(cells, severity, team):
        yield entry[-1]


def _others(cells: Cells) -> Iterator[str]:
    """Low balances first, then acknowledged trouble, then `info` alerts, then the most claims."""
    unknown, calibrated = (2 * PEER_STATUSES.index(each) for each in ("unknown", "calibrated"))
    in_trouble = takewhile(lambda entry: entry[0] < unknown, BY_STATUS.entries(cells))
    others = (
        merge(*(BY_STATUS.entries(cells, rank) for rank in ranks), key=lambda entry: entry[1:])
        for ranks in ((unknown, calibrated), (unknown + 1, calibrated + 1))
    )
    entries = chain(LOW_ON_STAKE.entries(cells), in_trouble, chain.from_iterable(others))
    return (entry[-1] for entry in entries)


def _first(cap: int, peer_ids: Iterator[str]) -> list[str]:
    """The first that differ."""
    found: dict[str, None] = {}
    while len(found) < cap and (peer_id := next(peer_ids, None)) is not None:
        found[peer_id] = None
    return list(found)


class CensusScheduler:
    """Nothing is counted unless a scrape has asked, and no other thread touches a live fold."""

    def __init__(self, cap: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.folds: dict[int, Fold] = {}
        # While a partition is rebuilt its fold shows the past, so it is not counted.
        self.rebuilding: set[int] = set()
        self.timeout = TIMEOUT_SECONDS
        self._cap = cap
        self._clock = clock
        self._folding_thread: int | None = None
        self._last_slice_end = time.perf_counter()
        self._last_active = clock()
        self._steps: Iterator[None] | None = None
        self._taken: dict[int, Census] = {}
        self._answer = Condition()
        self._asked = self._answered = 0

    def gain(self, partition: int, fold: Fold) -> None:
        self._folding_thread = get_ident()
        self._last_active = self._clock()
        self.folds[partition] = fold
        self._taken.pop(partition, None)

    def lose(self, partition: int) -> None:
        self.folds.pop(partition, None)
        self._taken.pop(partition, None)
        self.rebuilding.discard(partition)

    def between_batches(self) -> None:
        """Work on a census if one is wanted. Only the thread that folds may call this."""
        self._folding_thread = get_ident()
        self._last_active = self._clock()
        now = time.perf_counter()
        if self._asked > self._answered:
            share = _TIME_SHARE * (now - self._last_slice_end)
            self._work(now + min(_MAX_SECONDS, max(_MIN_SECONDS, share)))
        self._last_slice_end = time.perf_counter()

    def ask(self) -> dict[int, Census]:
        """Each live partition's census: a new one, or the last if that takes too long."""
        # A stalled worker's partitions may have moved on without it.
        if self._clock() - self._last_active > STALLED_SECONDS:
            return {}
        if self.folds.keys() - self.rebuilding:
            with self._answer:
                ticket = self._asked = self._asked + 1
            if get_ident() == self._folding_thread:
                self._work(float("inf"))
            with self._answer:
                self._answer.wait_for(lambda: self._answered >= ticket, self.timeout)
        taken = self._taken.copy()
        return {partition: taken[partition] for partition in sorted(taken.keys() - self.rebuilding)}

    def _work(self, deadline: float) -> None:
        while self._asked > self._answered:
            self._steps = self._steps or self._round(self._asked)
            for _ in self._steps:
                if time.perf_counter() > deadline:
                    return
            self._steps = None

    def _round(self, ticket: int) -> Iterator[None]:
        for partition, fold in list(self.folds.items()):
            steps = take_census(fold, self._cap)
            while self.folds.get(partition) is fold and partition not in self.rebuilding:
                try:
                    next(steps)
                except StopIteration as done:
                    self._taken[partition] = done.value
                    break
                except Exception:
                    # A bug in counting must not stop the fold.
                    log.exception("cannot count the peers of partition %d", partition)
                    self._taken.pop(partition, None)
                    break
                yield
        with self._answer:
            self._answered = ticket
            self._answer.notify_all()
