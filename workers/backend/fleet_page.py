"""A page of the fleet, its counts and its alerts, at a cost that does not grow with the fleet."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import islice, takewhile
from typing import Any, NamedTuple, TypeVar

from msgspec import DecodeError, json, structs

from bluffwatch.schemas.http import PeerOrder
from bluffwatch.schemas.outputs import PEER_STATUSES, PeerStatus
from bluffwatch.schemas.reports.oversight import TeamSummary
from bluffwatch.schemas.reports.peers import PeerAlerts, PeerSummary
from bluffwatch.streams.base.index import Index
from bluffwatch.streams.base.spelling import searchable
from bluffwatch.streams.fold import reports
from bluffwatch.streams.fold.header import decode_header
from bluffwatch.streams.fold.partition import listing
from bluffwatch.streams.fold.partition.listing import LISTING, Listing, listing_key
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.fold.standing import status_at
from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reading import open_partition
from bluffwatch.workers.backend.state import READ_AT_ONCE, StoredState, batched, read_index
from bluffwatch.workers.backend.teams import holds, naming_only, read_order, resealed, teams_of

T = TypeVar("T")

# An entry of an index. Its last part is a peer's id.
_Entry = tuple[Any, ...]

# A filter that leaves no more peers than this is applied first, and those peers are then sorted.
FEW_PEERS = 2000
# Otherwise a page ends, perhaps short, after this many ids, or this many listings.
MAX_IDS_SEARCHED = 50_000
MAX_LISTINGS_READ = 5000
# This many peers at most come first because `search` is their whole name.
MAX_NAMESAKES = 100
# The running count of the peers whose confidence to discount. It leaves out the retired.
TO_DISCOUNT = "verdict:SYSTEMATIC_BLUFFER"

_ORDERS: dict[PeerOrder, Index] = {
    "peer_id": listing.BY_ID,
    "status": listing.BY_STATUS,
    "recent": listing.BY_RECENCY,
    "claims": listing.BY_CLAIMS,
    "brier": listing.BY_BRIER,
    "gap": listing.BY_GAP,
}


class Page(NamedTuple):
    peers: list[PeerSummary]
    # Where the next page begins, unless this is surely the last.
    cursor: str | None
    # For those of the peers that have any.
    alerts: list[PeerAlerts]


@dataclass(frozen=True, slots=True)
class _Filter:
    since: int | None
    domain: str | None
    status: PeerStatus | None
    discount: bool
    # Both as `searchable` spells them.
    prefix: str
    text: str

    @property
    def needs_listing(self) -> bool:
        return self.discount or (self.since, self.domain, self.status) != (None, None, None)

    def takes_id(self, peer_id: str) -> bool:
        spelling = searchable(peer_id)
        return spelling.startswith(self.prefix) and self.text in spelling

    def takes(self, found: Listing | None) -> bool:
        return (
            found is not None
            and found.rank is not None
            and (self.since is None or found.last_active >= self.since)
            and (self.domain is None or self.domain in found.domains)
            and self.status in (None, status_at(found.rank))
            and (TO_DISCOUNT in found.counts or not self.discount)
        )

    def ranges(
        self, state: StoredState, starts: Mapping[PeerOrder, _Entry]
    ) -> dict[PeerOrder, Iterator[_Entry]]:
        """For each order that can skip what the filter would drop, its entries from its start."""
        ranges: dict[PeerOrder, Iterator[_Entry]] = {}
        if (since := self.since) is not None:
            recent = _lazily(state, listing.BY_RECENCY, starts.get("recent", ()))
            ranges["recent"] = takewhile(lambda entry: -entry[0] >= since, recent)
        if self.status is not None or self.discount:
            # A bluffer is accused, unless it is halted.
            first = 2 * PEER_STATUSES.index(self.status or "halt")
            last = 2 * PEER_STATUSES.index(self.status or "accused") + 1
            ranked = _lazily(state, listing.BY_STATUS, starts.get("status", ()), (first,))
            ranges["status"] = takewhile(lambda entry: entry[0] <= last, ranked)
        if (named := self._by_name(state, starts.get("peer_id", ()))) is not None:
            ranges["peer_id"] = named
        return ranges

    def _by_name(self, state: StoredState, start: _Entry) -> Iterator[_Entry] | None:
        prefix, respelled = self.prefix, []
        named: Iterator[_Entry]
        if prefix:
            spelled = read_index(state, listing.SPELLED, start=(prefix,))
            few = list(islice(takewhile(lambda e: e[0].startswith(prefix), spelled), FEW_PEERS + 1))
            if len(few) > FEW_PEERS:
                prefix, few = "", []
            respelled = [(name,) for _, name in few if not name.startswith(prefix)]
        # The index of domains is the whole fleet's, so a team's own order is the shorter way.
        if self.domain is not None and teams_of(state) is None:
            first = (self.domain, *max(start, (prefix,)))
            named = (e[1:] for e in read_index(state, listing.IN_DOMAIN, self.domain, start=first))
        elif prefix:
            named = _lazily(state, listing.BY_ID, start, (prefix,))
        else:
            return None
        return merge(
            takewhile(lambda entry: entry[0].startswith(prefix), named),
            sorted(entry for entry in respelled if entry >= start and holds(state, entry[0])),
        )


def page(
    state: StoredState,
    *,
    since: int | None = None,
    domain: str | None = None,
    search: str | None = None,
    status: PeerStatus | None = None,
    discount: bool = False,
    alerts: bool = False,
    sort: PeerOrder = "peer_id",
    limit: int = 100,
    cursor: str | None = None,
) -> Page:
    """`since` is in milliseconds. `search` is any part of an id, or with a final `*`, its start.

    The peer that `search` names exactly comes first, and then any whose name is only spelled
    otherwise. Raises Refused for a bad cursor.
    """
    search = search or ""
    if "\0" in search + (domain or ""):
        return Page([], None, [])
    prefix, text = (search[:-1], "") if search.endswith("*") else ("", search)
    wanted = _Filter(since, domain, status, discount, searchable(prefix), searchable(text))
    shown, start = (0, ()) if cursor is None else _place_of(cursor, sort)
    namesakes = _namesakes(state, wanted, search) if text else []
    peer_ids = namesakes[shown : shown + limit]
    shown += len(peer_ids)
    following = _cursor(sort, shown, start) if shown < len(namesakes) else None
    candidates = iter(()) if following else _candidates(state, wanted, sort, start)
    for entry, verdict in _judged(state, wanted, candidates, limit):
        is_match = verdict and entry[-1] not in namesakes
        if verdict is None or (is_match and len(peer_ids) == limit):
            following = _cursor(sort, shown, entry)
            break
        if is_match:
            peer_ids.append(entry[-1])
    policies = {}
    found = Page([], following, [])
    for partition, peer in _peers(state, list(dict.fromkeys(peer_ids))):
        if partition not in policies:
            policies[partition] = open_partition(state, partition).policy
        if not peer.forgotten:
            found.peers.append(reports.summarise(peer, policies[partition]))
        if alerts and peer.alerts.firing:
            firing = _alerts_of(state, peer)
            firing.alerts = [resealed(each, evidence={}) for each in firing.alerts]
            found.alerts.append(firing)
    return found


def counts(state: StoredState) -> Counter[str]:
    """The running counts of all partitions. `listing.py` and the guards name them."""
    total = _totals(state)
    if (teams := teams_of(state)) is None:
        return total
    return sum(
        (own for team, own in listing.team_counts(total).items() if team in teams), Counter()
    )


def team_summaries(state: StoredState) -> list[TeamSummary]:
    policy, teams = open_partition(state, 0).policy, teams_of(state)
    by_team = listing.team_counts(_totals(state))
    return [
        TeamSummary(
            name=name,
            peers=policy.teams[name].peers,
            counts=status_counts(own := by_team.get(name, Counter())),
            to_discount=own[TO_DISCOUNT],
            tolerance=(settings := policy.for_team(name)).tolerance,
            target_error_rate=settings.target_error_rate,
            critical_target_error_rate=settings.critical_target_error_rate,
        )
        for name in sorted(policy.teams)
        if teams is None or name in teams
    ]


def _totals(state: StoredState) -> Counter[str]:
    total: Counter[str] = Counter()
    for header in filter(None, map(state.header, range(state.partitions))):
        total.update(decode_header(header).counts)
    return total


def status_counts(counts: Counter[str]) -> dict[PeerStatus, int]:
    return {each: counts[f"status:{each}"] for each in PEER_STATUSES}


def alerts(state: StoredState) -> list[PeerAlerts]:
    """What is firing, for each peer that has ever had a verdict."""
    return [_alerts_of(state, peer) for _, peer in alerted_peers(state)]


def alerted_peers(state: StoredState) -> Iterator[tuple[int, Peer]]:
    """Those that have ever had a verdict, by id, each with its partition."""
    is_team = teams_of(state) is not None
    entries = read_order(state, listing.BY_ID) if is_team else read_index(state, listing.ALERTED)
    for batch in batched(peer_id for (peer_id,) in entries):
        if is_team:
            pairs = zip(batch, _listings(state, batch), strict=True)
            batch = [peer_id for peer_id, found in pairs if found and found.alerted]
        yield from _peers(state, batch)


def _alerts_of(state: StoredState, peer: Peer) -> PeerAlerts:
    firing, teams = reports.alerts_of(peer), teams_of(state)
    return structs.replace(firing, alerts=[naming_only(each, teams) for each in firing.alerts])


def _namesakes(state: StoredState, wanted: _Filter, search: str) -> list[str]:
    spelled = islice(read_index(state, listing.SPELLED, wanted.text), MAX_NAMESAKES)
    names = dict.fromkeys([search, wanted.text, *(name for _, name in spelled)])
    ours = [name for name in names if holds(state, name)]
    pairs = zip(ours, _listings(state, ours), strict=True)
    return [name for name, found in pairs if wanted.takes(found)]


def _candidates(
    state: StoredState, wanted: _Filter, sort: PeerOrder, start: _Entry
) -> Iterator[_Entry]:
    """Entries of the order from `start`, among which are all that the filter takes."""
    order = _ORDERS[sort]
    for name, entries in wanted.ranges(state, {}).items():
        if name != sort and len(few := list(islice(entries, FEW_PEERS + 1))) <= FEW_PEERS:
            peer_ids = [entry[-1] for entry in few]
            pairs = zip(peer_ids, _listings(state, peer_ids), strict=True)
            places = (each.orders(i)[order] for i, each in pairs if each and wanted.takes(each))
            return iter(sorted(entry for entry in places if entry >= start))
    return wanted.ranges(state, {sort: start}).get(sort) or _lazily(state, order, start)


def _judged(
    state: StoredState, wanted: _Filter, entries: Iterator[_Entry], limit: int
) -> Iterator[tuple[_Entry, bool | None]]:
    """Each entry, and whether the filter takes it. None ends a search that is long enough."""
    searched = read = 0
    for batch in batched(entries, min(limit + 1, READ_AT_ONCE)):
        if searched >= MAX_IDS_SEARCHED or read >= MAX_LISTINGS_READ:
            yield batch[0], None
            return
        searched += len(batch)
        named = [entry for entry in batch if wanted.takes_id(entry[-1])]
        if wanted.needs_listing:
            read += len(named)
            found = _listings(state, [entry[-1] for entry in named])
            yield from zip(named, map(wanted.takes, found), strict=True)
        else:
            yield from ((entry, True) for entry in named)


def _lazily(state: StoredState, order: Index, *starts: _Entry) -> Iterator[_Entry]:
    yield from read_order(state, order, max(starts, key=lambda each: order.key(*each)))


def _read_each(
    state: StoredState, peer_ids: Sequence[str], read: Callable[[int, list[str]], Sequence[T]]
) -> list[tuple[int, T]]:
    """Each peer's partition and value, with one read of each partition."""
    shares, partitions = defaultdict(list), state.partitions
    for peer_id in peer_ids:
        shares[partition_of(peer_id, partitions)].append(peer_id)
    found = {
        peer_id: (partition, value)
        for partition, share in shares.items()
        for peer_id, value in zip(share, read(partition, share), strict=True)
    }
    return [found[peer_id] for peer_id in peer_ids]


def _listings(state: StoredState, peer_ids: Sequence[str]) -> list[Listing | None]:
    found = _read_each(state, peer_ids, lambda n, ids: state.cells(n, [*map(listing_key, ids)]))
    return [None if packed is None else LISTING.decode(packed) for _, packed in found]


def _peers(state: StoredState, peer_ids: Sequence[str]) -> Iterator[tuple[int, Peer]]:
    found = _read_each(state, peer_ids, state.some_peers)
    return ((partition, decode_peer(packed)) for partition, packed in found if packed is not None)


def _cursor(sort: PeerOrder, namesakes_shown: int, entry: _Entry) -> str:
    return urlsafe_b64encode(json.encode([sort, namesakes_shown, *entry])).decode().rstrip("=")


def _place_of(cursor: str, sort: PeerOrder) -> tuple[int, _Entry]:
    order = _ORDERS[sort]
    try:
        name, shown, *entry = json.decode(urlsafe_b64decode(cursor + "=="), type=list[int | str])
        is_entry = not entry or list(order.parts(order.key(*entry))) == entry
        if name == sort and is_entry and isinstance(shown, int) and shown >= 0:
            return shown, tuple(entry)
    except (DecodeError, ValueError):
        pass
    raise Refused("invalid", "the cursor must be from a page of peers with the same `sort`")
