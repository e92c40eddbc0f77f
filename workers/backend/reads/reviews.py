"""The review queue, resolvers' records and the preview of a repair, merged across partitions."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from heapq import merge
from itertools import islice, takewhile

from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.reviews import (
    ResolvedQuery,
    ResolverList,
    Review,
    ReviewList,
    ReviewsQuery,
    VoidedPeer,
    VoidPreview,
)
from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.times import after, to_datetime
from bluffwatch.streams.calibration.judging.checks import DRAWN, REVIEWS
from bluffwatch.streams.calibration.judging.resolvers import (
    Tally,
    count_check,
    count_outcome,
    record_of,
    tallies,
)
from bluffwatch.streams.fold import repair
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.fold.reports import receipt
from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.fleet_page import counts
from bluffwatch.workers.backend.reading import open_partition, open_peer
from bluffwatch.workers.backend.state import StoredState, batched, cells_of, read_index
from bluffwatch.workers.backend.teams import teams_of

# A queue is counted up to this length, so that a neglected one is still quick to read.
MAX_COUNTED = 10_000
# The claims behind a team's records of resolvers, shared equally among its peers.
MAX_RECOUNTED = 50_000


def reviews(state: StoredState, query: ReviewsQuery) -> ReviewList:
    """Only a reviewer or an operator may see this: it tells which claims were drawn."""
    entries = list(islice(_queue(state, query.peer_id), MAX_COUNTED))
    listed = [
        (partition_of(peer_id, state.partitions), peer_id, DRAWN.key(peer_id, number))
        for _, peer_id, number in entries[: query.limit]
    ]
    contexts = {number: open_partition(state, number) for number in {each[0] for each in listed}}
    for number, ctx in contexts.items():
        ctx.cells.prefetch(key for partition, _, key in listed if partition == number)
    found = (_review(contexts[partition], peer_id, key) for partition, peer_id, key in listed)
    return ReviewList(
        reviews=[each for each in found if each is not None],
        waiting=len(entries),
        oldest_at=to_datetime(entries[0][0]) if entries else None,
    )


def _queue(state: StoredState, only: str | None) -> Iterator[tuple[int, str, int]]:
    """A peer's or a team's is put together from the peers' own, whatever the fleet's length."""
    if only is not None:
        peer, ctx = open_peer(state, only)
        return iter(()) if peer is None else _waiting(peer, ctx)
    if teams_of(state) is None:
        return read_index(state, REVIEWS)
    return merge(*(_waiting(*each) for each in _everyone(state)))


def _waiting(peer: Peer, ctx: Context) -> Iterator[tuple[int, str, int]]:
    checks, peer_id = peer.calibration.checks, peer.peer_id
    numbers = range(checks.first, checks.last + 1) if checks else ()

    def entries() -> Iterator[tuple[int, str, int]]:
        for batch in batched(numbers):
            ctx.cells.prefetch(DRAWN.key(peer_id, number) for number in batch)
            for number in batch:
                if drawn := ctx.cells.get(DRAWN, DRAWN.key(peer_id, number)):
                    yield drawn.queued, peer_id, number

    return entries()


def _review(ctx: Context, peer_id: str, key: str) -> Review | None:
    """None if it has been answered since the queue was read."""
    drawn = ctx.cells.get(DRAWN, key)
    if drawn is None:
        return None
    shown = ctx.policy.store_statements
    return Review(
        peer_id=peer_id,
        claim_id=drawn.claim_id,
        claimed_at=to_datetime(drawn.time),
        statement=drawn.statement if shown else None,
        link=drawn.link if shown else None,
        answer=drawn.answer if shown else None,
        question_id=drawn.question_id,
        domain=drawn.domain,
    )


def review_backlog(
    state: StoredState, older_than_seconds: float = 0.0
) -> tuple[int, datetime | None]:
    """How many reviews have waited that long, by their partitions' clocks, and since when."""

    def waiting(partition: int) -> Iterator[int]:
        ctx = open_partition(state, partition)
        times = (entry[0] for entry in REVIEWS.entries(ctx.cells))
        return takewhile(lambda time: after(time, older_than_seconds) <= ctx.clock, times)

    times = list(islice(merge(*map(waiting, range(state.partitions))), MAX_COUNTED))
    return len(times), to_datetime(times[0]) if times else None


def resolvers(state: StoredState) -> ResolverList:
    """Every resolver that has a name or is a judge, by id."""
    parts: defaultdict[str, list[Tally]] = defaultdict(list)
    if teams_of(state) is None:
        counted = [cells_of(state, partition) for partition in range(state.partitions)]
    else:
        counted = [_recounted(state)]
    for cells in counted:
        for name, tally in tallies(cells):
            parts[name].append(tally)
    policy = open_partition(state, 0).policy
    return ResolverList([record_of(name, parts[name], policy) for name in sorted(parts)])


def _recounted(state: StoredState) -> Cells:
    """The stored tallies mix all teams, so a team's are counted from its peers' latest claims."""
    cells, rulings = Cells(), []
    share = max(MAX_RECOUNTED // max(counts(state)["peers"], 1), 1)
    for peer, ctx in islice(_everyone(state), MAX_RECOUNTED):
        for _, claim in islice(peer.book.closed_claims(ctx), share):
            rulings += [each for each in (claim.overruled, claim.ruling) if each is not None]
            if claim.chance and claim.confidence is not None and not claim.hindsight:
                count_check(cells, claim, 1)
    for ruling in sorted(rulings, key=lambda each: each.came):
        if ruling.resolver_id is not None or ruling.error is not None:
            count_outcome(cells, ruling)
    return cells


def _everyone(state: StoredState) -> Iterator[tuple[Peer, Context]]:
    """For reading cells only: the contexts' clocks are not the peers' own."""
    for partition in range(state.partitions):
        for peer_id, packed in state.peers(partition):
            yield decode_peer(packed, peer_id), open_partition(state, partition, peer_id)


def resolved_claims(state: StoredState, query: ResolvedQuery) -> Iterator[ClaimReceipt]:
    """Each peer's in turn, roughly newest first."""
    window = _window(query)
    return (
        receipt(peer, claim_id, claim)
        for peer, ctx in _peers(state, query.peer_id)
        for claim_id, claim in repair.claims_in(peer, ctx, window)
        if window.holds(claim.ruling)
    )


def void_preview(state: StoredState, query: ResolvedQuery) -> VoidPreview:
    """The repair itself, done on a copy of each peer that is never stored."""
    window, peers = _window(query), []
    for peer, ctx in _peers(state, query.peer_id):
        record = peer.calibration
        accused, strikes = record.accused, record.detector.strikes
        if voided := repair.void_outcomes(peer, ctx, window):
            peers.append(
                VoidedPeer(
                    peer_id=peer.peer_id,
                    outcomes=len(voided),
                    failures=voided.count(False),
                    accused_before=accused,
                    accused_after=record.accused,
                    strikes_before=strikes,
                    strikes_after=record.detector.strikes,
                )
            )
    return VoidPreview(
        outcomes=sum(each.outcomes for each in peers),
        retracted=sum(each.accused_before and not each.accused_after for each in peers),
        peers=peers,
    )


def _window(query: ResolvedQuery) -> repair.Window:
    window = repair.window_of(query)
    if window.start >= window.end:
        raise Refused("invalid", "`start` must be before `end`")
    return window


def _peers(state: StoredState, only: str | None) -> Iterator[tuple[Peer, Context]]:
    if only is not None:
        peer_ids = [only]
    else:
        peer_ids = sorted(name for n in range(state.partitions) for name, _ in state.peers(n))
    for peer_id in peer_ids:
        peer, ctx = open_peer(state, peer_id)
        if peer is not None:
            yield peer, ctx
        elif only is not None:
            raise Refused("unknown_peer", f"no peer {only!r} is known")
