"""A partition's peers: who is loaded, who has changed, and which timers and verdicts follow."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from bluffwatch.streams.base.cells import Source
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.times import BEFORE_ALL, NEVER, UNDATED, after
from bluffwatch.streams.fold import acts, repair, timers
from bluffwatch.streams.fold.guards import EVERYTHING
from bluffwatch.streams.fold.header import Header, Sweep
from bluffwatch.streams.fold.partition import forgetting
from bluffwatch.streams.fold.partition.cut import Cut, pack_peer
from bluffwatch.streams.fold.partition.listing import (
    BY_ID,
    IN_BACKFILL,
    listing_key,
    nonzero,
    relist,
)
from bluffwatch.streams.fold.partition.timer_queue import TimerQueue
from bluffwatch.streams.fold.peer import Peer, change_policy, decode_peer, encode_peer
from bluffwatch.streams.intake.keys import Keyrings

# A tick runs the timers of this many peers, and takes a sweep to as many. The rest wait for the
# next tick, or for their own next event. The fold's result depends on these numbers.
PEERS_PER_TICK = 5000
# A sweep that looks through the peers' claims stops sooner.
CLAIMS_PER_TICK = 200_000
# After a commit, all partitions together keep this many peers in memory, none of them long idle.
PEERS_KEPT = 12_000
IDLE_SECONDS = 600
_LOADED_AT_ONCE = 2500


class Roster:
    """Call `enter` or `enter_for_entry` before working on a peer, and `leave` afterwards."""

    def __init__(self, header: Header, source: Source, ctx: Context) -> None:
        self.header = header
        self.ctx = ctx
        self.keyrings = Keyrings(ctx.cells, header.keys)
        self.verdicts: list[tuple[str, bytes]] = []
        # The operator's act, if any, that the next review's verdicts follow from.
        self.cause: acts.Act | None = None
        # Those in memory, the longest unchanged first.
        self.loaded: dict[str, Peer] = {}
        # Those that have changed since they were listed, and the others that are not yet stored.
        self.changed: dict[str, Peer] = {}
        self._unstored: dict[str, Peer] = {}
        # Those that left memory before they could be stored.
        self._packed: dict[str, bytes | None] = {}
        # What is being stored. Its waiting peers are not in `loaded`, so nothing can change them.
        self._cut: Cut | None = None
        self._absent: set[str] = set()
        self._source = source
        self._timers = TimerQueue(ctx.cells)

    # Loading and storing

    def get(self, peer_id: str) -> Peer | None:
        """The peer, or its tombstone."""
        if peer_id not in self.loaded:
            self.prefetch((peer_id,))
        peer = self.loaded.get(peer_id)
        return None if peer is None or peer.is_gone else peer

    def load(self, peer_ids: Sequence[str]) -> Iterator[Peer]:
        """Each in turn, within memory. Leave one before asking for the next."""
        for start in range(0, len(peer_ids), _LOADED_AT_ONCE):
            some = peer_ids[start : start + _LOADED_AT_ONCE]
            self.pack_surplus()
            self.prefetch(some)
            yield from filter(None, map(self.get, some))

    def prefetch(self, peer_ids: Iterable[str]) -> None:
        wanted = [each for each in peer_ids if each not in self.loaded and each not in self._absent]
        for peer_id, packed in self._read(wanted).items():
            if packed is None:
                self._absent.add(peer_id)
            else:
                self.loaded[peer_id] = decode_peer(packed, peer_id)

    def packed(self, peer_ids: Sequence[str]) -> list[bytes | None]:
        """Their records as they stand, without keeping any more of them in memory."""
        stored = self._read([each for each in peer_ids if each not in self.loaded])
        return [stored[i] if i in stored else encode_peer(self.loaded[i]) for i in peer_ids]

    def _read(self, peer_ids: list[str]) -> dict[str, bytes | None]:
        """The records of those that are not in memory. Any that wait in the cut come back."""
        found = {each: self._packed[each] for each in peer_ids if each in self._packed}
        if cut := self._cut:
            for peer_id in peer_ids:
                if peer_id in cut.waiting:
                    self._release(cut, peer_id)
                elif peer_id in cut.peers and peer_id not in self.loaded:
                    found.setdefault(peer_id, cut.peers[peer_id])
        if stored := [each for each in peer_ids if each not in found and each not in self.loaded]:
            found.update(zip(stored, self._source.peers(stored), strict=True))
        return found

    @property
    def unstored(self) -> int:
        """How many peers wait to be stored, at most."""
        return len(self.changed) + len(self._unstored) + len(self._packed)

    @property
    def surplus(self) -> int:
        """How many more are in memory than may stay there."""
        return max(0, len(self.loaded) - PEERS_KEPT // self.header.partitions)

    def relist(self) -> None:
        """Bring the indexes and the counts up to date. Call it only between peers."""
        for _ in self.pack_cut():
            pass
        if not self.changed:
            return
        header, cells = self.header, self.ctx.cells
        cells.prefetch(map(listing_key, self.changed))
        for peer_id, peer in self.changed.items():
            relist(peer, header.policy, cells, header.counts)
            self.loaded[peer_id] = self.loaded.pop(peer_id)
        header.counts = nonzero(header.counts)
        self._unstored |= self.changed
        self.changed.clear()

    def cut(self) -> Cut:
        """Set apart all that has changed. Call it only between peers."""
        assert self._cut is None, "the last cut has not been stored"
        cut = Cut(self.header, self.ctx.cells, self.changed, self._unstored, self._packed)
        self._cut, self.changed, self._unstored, self._packed = cut, {}, {}, {}
        for peer_id in cut.waiting:
            del self.loaded[peer_id]
        return cut

    def pack_cut(self) -> Iterator[None]:
        """Pack the peers that still wait, with a yield after each."""
        if (cut := self._cut) and cut.waiting:
            for peer_id in list(cut.waiting):
                if peer_id in cut.waiting:
                    self._release(cut, peer_id)
                    yield

    def _release(self, cut: Cut, peer_id: str) -> None:
        self.loaded[peer_id] = cut.pack(peer_id)
        if not cut.waiting:
            cut.hand_back(self.header, self.ctx.cells)

    def mark_stored(self) -> None:
        """The source now shows the cut, so the idle peers can go."""
        self._cut = None
        self.ctx.cells.mark_stored()
        self._absent.clear()
        self._timers.shrink((peer.due, name) for name, peer in self.changed.items())
        self._unload(idle_before=after(self.header.clock, -IDLE_SECONDS))

    def pack_surplus(self) -> None:
        """Keep within memory until the next commit. Call it only between peers."""
        if self.surplus > _LOADED_AT_ONCE // self.header.partitions:
            self.relist()
            self._unload(idle_before=BEFORE_ALL)

    def _unload(self, idle_before: int) -> None:
        surplus, leaving = self.surplus, list[str]()
        for peer_id, peer in self.loaded.items():
            if len(leaving) >= surplus and peer.live >= idle_before:
                break
            if (len(leaving) < surplus or peer.backfill_id is None) and peer_id not in self.changed:
                leaving.append(peer_id)
        for peer_id in leaving:
            peer = self.loaded.pop(peer_id)
            if self._unstored.pop(peer_id, None):
                self._packed[peer_id] = pack_peer(peer)

    # Working on a peer

    def newcomer(self, peer_id: str) -> Peer:
        """A peer that is not known is as one that was forgotten, until an event is accepted."""
        self._absent.discard(peer_id)
        peer = self.loaded[peer_id] = Peer(peer_id, forgotten=True, swept=self.header.swept)
        return peer

    def enter_for_entry(self, peer: Peer, time: int, backfill_id: str | None) -> None:
        """History moves the peer's clock by its own times. A live entry never does."""
        self._catch_up(peer)
        if backfill_id is None:
            self.enter(peer, time, self.header.clock if peer.backfill_id is None else peer.clock)
            peer.live = time
        else:
            peer.backfill_id = backfill_id
            self.enter(peer, time, time)
            peer.played = time

    def enter(self, peer: Peer, time: int, clock: int) -> None:
        """Bring the peer up to `clock`, running its timers each at its own time."""
        ctx = self.ctx
        self._catch_up(peer)
        self.enter_as_it_stands(peer)
        if peer.due <= clock:
            self._run_timers(peer, clock)
        if clock > peer.clock:
            peer.clock = clock
        ctx.clock = peer.clock
        ctx.time = time

    def enter_as_it_stands(self, peer: Peer) -> None:
        """Enter without moving its clock or running a timer."""
        ctx = self.ctx
        self.changed[peer.peer_id] = peer
        ctx.peer_id, ctx.appended = peer.peer_id, self.appended(peer.backfill_id)
        ctx.time = ctx.clock = peer.clock
        ctx.policy = ctx.policy.for_peer(peer.peer_id)

    def enter_partition(self, time: int, backfill_id: str | None) -> Context:
        """For work that belongs to no peer."""
        ctx = self.ctx
        ctx.peer_id, ctx.time, ctx.clock = "", time, self.header.clock
        ctx.appended = self.appended(backfill_id)
        return ctx

    def appended(self, backfill_id: str | None) -> int | None:
        return None if backfill_id is None else self.header.backfills.get(backfill_id, UNDATED)

    def leave(self, peer: Peer) -> None:
        """Publish what has changed, and run any timer that is due already."""
        self.review(peer)
        if peer.due <= peer.clock:
            self._run_timers(peer, peer.clock)

    def review(self, peer: Peer) -> None:
        ctx = self.ctx
        dirty, ctx.dirty = ctx.dirty, frozenset()
        cause, self.cause = self.cause, None
        # Hold verdicts during a backfill, and publish the final state.
        if dirty - TIMERS and not peer.backfill_id:
            verdicts = _publish_changes(peer, ctx, dirty, cause)
            self.verdicts += ((peer.peer_id, each) for each in verdicts)
        if peer.counted != (counted := not peer.forgotten and peer.retired_at is None):
            peer.counted = counted
            self.header.active += 1 if counted else -1
        if peer.erasing:
            forgetting.erase(peer, ctx)
        if peer.erasing:
            self.header.erasing[peer.peer_id] = None
        elif self.header.erasing:
            self.header.erasing.pop(peer.peer_id, None)
        # The end of an alert may let an idle peer be forgotten.
        if dirty & TIMERS or ctx.policy.forget_idle_seconds:
            peer.due = timers.next_timer(peer, ctx)
            if peer.due != NEVER and peer.backfill_id is None:
                self._timers.push((peer.due, peer.peer_id))

    # Timers

    def advance(self, clock: int) -> None:
        """Move the live clock."""
        for count in range(PEERS_PER_TICK):
            if self.next_timer() > clock:
                return
            if not count % 100:
                self.prefetch(set(self._timers.due_by(clock)))
            timer = self._timers.first()
            assert timer is not None
            self._timers.pop()
            self.enter(self.loaded[timer[1]], clock, clock)

    def next_timer(self) -> int:
        while timer := self._timers.first():
            peer = self.get(timer[1])
            if peer is not None and peer.due == timer[0] and peer.backfill_id is None:
                return timer[0]
            self._timers.pop()
        return NEVER

    def _run_timers(self, peer: Peer, clock: int) -> None:
        ctx = self.ctx
        while peer.due <= clock:
            ctx.time = ctx.clock = peer.clock = max(peer.clock, peer.due)
            if timers.idle_until(peer, ctx.policy) <= ctx.clock:
                forgetting.forget(peer, ctx)
            timers.run_timers(peer, ctx)
            self.review(peer)
            assert peer.due > ctx.clock

    def erase_on(self) -> None:
        """Delete more of the cells of the peer that was forgotten first."""
        for peer in self.load(list(islice(self.header.erasing, 1))):
            self.enter(peer, peer.clock, peer.clock)
            self.ctx.dirty = TIMERS
            self.leave(peer)

    # Sweeps

    def begin_sweep(self, sweep: Sweep, *, at_once: bool) -> None:
        """Take an event to every peer that it concerns. `at_once` is for when no tick will come."""
        self.header.swept += 1
        sweep.number, sweep.clock = self.header.swept, self.header.clock
        self.header.sweeps.append(sweep)
        self.sweep_on()
        while at_once and self.header.sweeps:
            self.pack_surplus()
            self.sweep_on()

    def sweep_on(self) -> None:
        """Take the latest sweep to more peers. Each of them catches up on the earlier ones too."""
        sweeps = self.header.sweeps
        if not sweeps:
            return
        sweep, cells = sweeps[-1], self.ctx.cells
        self.relist()
        if (ended := sweep.backfill_id) is None:
            entries = BY_ID.entries(cells, start=(sweep.reached,))
        else:
            entries = IN_BACKFILL.entries(cells, ended, start=(ended, sweep.reached))
        peer_ids = [entry[-1] for entry in islice(entries, PEERS_PER_TICK + 1)]
        self.prefetch(peer_ids)
        claims, voids = 0, any(each.window for each in sweeps)
        for count, peer_id in enumerate(peer_ids):
            if count == PEERS_PER_TICK or claims >= CLAIMS_PER_TICK:
                sweep.reached = peer_id
                return
            if peer := self.get(peer_id):
                claims += len(peer.book.settled) if voids else 0
                self._catch_up(peer)
        del sweeps[0 if ended is None else -1 :]

    def _catch_up(self, peer: Peer) -> None:
        if peer.swept == self.header.swept:
            return
        missed = [each for each in self.header.sweeps if each.number > peer.swept]
        peer.swept = self.header.swept
        self.changed[peer.peer_id] = peer
        ctx = self.ctx
        now = ctx.policy, ctx.policy_version
        for sweep in missed:
            ctx.policy, ctx.policy_version = sweep.policy, sweep.policy_version
            self._take_sweep(peer, sweep)
        ctx.policy, ctx.policy_version = now

    def _take_sweep(self, peer: Peer, sweep: Sweep) -> None:
        ctx = self.ctx
        if sweep.backfill_id is not None:
            if peer.backfill_id != sweep.backfill_id:
                return
            self.enter(peer, max(sweep.time, peer.clock), sweep.time)
            ctx.appended = sweep.appended
            if not peer.forgotten:
                timers.end_history(peer, ctx)
            peer.backfill_id, peer.backfilled = None, sweep.appended
            ctx.dirty |= EVERYTHING
        elif peer.forgotten:
            return
        elif sweep.old_policy is not None:
            self.enter(peer, sweep.time, peer.clock)
            change_policy(peer, ctx, sweep.old_policy)
            self.cause = sweep.cause
        elif sweep.window is not None:
            self.enter(peer, sweep.time, peer.clock if peer.backfill_id else sweep.clock)
            if repair.void_outcomes(peer, ctx, repair.window_of(sweep.window)) and sweep.cause:
                acts.record(peer.turns, sweep.cause)
            self.cause = sweep.cause
        self.leave(peer)


_RETIRED = Ending(verdict="RETIRED", directive="PROCEED", message="The peer has been retired.")
_FORGOTTEN = Ending(verdict="FORGOTTEN", directive="PROCEED", message="The peer was forgotten.")


def _publish_changes(
    peer: Peer, ctx: Context, dirty: frozenset[str], cause: acts.Act | None
) -> Iterator[bytes]:
    """Ask the guards whose alerts are dirty what should be firing, and publish the changes."""
    silent = peer.forgotten or peer.retired_at is not None
    guards = [guard for guard in peer.guards() if guard.kinds & dirty]
    guard_of = {kind: guard for guard in guards for kind in guard.kinds}
    findings = [] if silent else [each for guard in guards for each in guard.findings(ctx.policy)]
    return peer.alerts.reconcile(
        ctx,
        guard_of,
        findings,
        lambda gone: _ending(peer, ctx, guard_of[gone.kind], gone),
        cause,
    )


def _ending(peer: Peer, ctx: Context, guard: Guard, gone: Finding) -> Ending:
    if peer.forgotten:
        return _FORGOTTEN
    return guard.ending(gone, ctx.policy) if peer.retired_at is None else _RETIRED
