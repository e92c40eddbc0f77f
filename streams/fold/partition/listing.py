"""What is known of every peer without loading it: its place in each index, and running counts.

A listing is a function of the peer's record and the policy alone, so it does not matter how often
it is brought up to date.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Final

from msgspec import Struct

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import CellKind, Cells
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.index import Index
from bluffwatch.streams.base.spelling import searchable
from bluffwatch.streams.base.times import NEVER
from bluffwatch.streams.calibration.alerts import peer_gate
from bluffwatch.streams.fold import timers
from bluffwatch.streams.fold.alert_book import Alert
from bluffwatch.streams.fold.guards import overriding
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.fold.standing import rank_of, status_at

# The orders in which a fleet is listed. Each ends with the peer's id.
BY_ID: Final = Index("peer", str)
BY_STATUS: Final = Index("peer-s", int, int, str)
BY_RECENCY: Final = Index("peer-r", int, str)
BY_CLAIMS: Final = Index("peer-c", int, str)
BY_BRIER: Final = Index("peer-b", int, str)
BY_GAP: Final = Index("peer-g", int, int, str)
# The same within each team, whose name comes first.
IN_TEAM: Final = {
    BY_ID: Index("team", str, str),
    BY_STATUS: Index("team-s", str, int, int, str),
    BY_RECENCY: Index("team-r", str, int, str),
    BY_CLAIMS: Index("team-c", str, int, str),
    BY_BRIER: Index("team-b", str, int, str),
    BY_GAP: Index("team-g", str, int, int, str),
}
IN_DOMAIN: Final = Index("peer-d", str, str)
# Those whose id is not spelled as a search has it, under that spelling.
SPELLED: Final = Index("peer-n", str, str)
# Those that have had a verdict, forgotten or not.
ALERTED: Final = Index("peer-a", str)
# Those for whom somebody is paged: by the worst unacknowledged severity, the team or "", and rank.
PAGING: Final = Index("paging", str, str, int, str)
PAGING_SEVERITIES: Final = ("critical", "warning")
LOW_ON_STAKE: Final = Index("low-stake", str)
IN_BACKFILL: Final = Index("backfill", str, str)
TIMER: Final = Index("timer", int, str)

_JUDGED = ("verdict:SYSTEMATIC_BLUFFER", "verdict:CALIBRATED_PEER")
_COUNTERS = overriding(Guard.counts)


class Listing(Struct, array_like=True, gc=False):
    # None for a peer that has been forgotten.
    rank: int | None
    last_active: int
    claims: int
    # In billionths, or -1 if nothing has been scored.
    brier: int
    domains: list[str]
    alerted: bool
    backfill_id: str | None
    due: int
    counts: dict[str, int]
    team: str | None = None
    # Stated confidence minus accuracy, in whole percent, to seldom change.
    gap: int = 0

    def orders(self, peer_id: str) -> dict[Index, tuple[int | str, ...]]:
        """Its entry in each order. By status, claims count in powers of two, to seldom change."""
        if self.rank is None:
            return {}
        # A wide gap means little until there are enough outcomes for a verdict.
        doubt = 2 if self.brier < 0 else int(self.counts.keys().isdisjoint(_JUDGED))
        return {
            BY_ID: (peer_id,),
            BY_STATUS: (self.rank, -self.claims.bit_length(), peer_id),
            BY_RECENCY: (-self.last_active, peer_id),
            BY_CLAIMS: (-self.claims, peer_id),
            BY_BRIER: (-self.brier, peer_id),
            BY_GAP: (doubt, -self.gap, peer_id),
        }

    def entries(self, peer_id: str, with_domains: bool) -> set[tuple[Index, tuple[int | str, ...]]]:
        entries = set(self.orders(peer_id).items())
        if self.team is not None:
            entries.update([(IN_TEAM[order], (self.team, *parts)) for order, parts in entries])
        if with_domains:
            entries.update([(IN_DOMAIN, (domain, peer_id)) for domain in self.domains])
        if self.rank is not None and (spelling := searchable(peer_id)) != peer_id:
            entries.add((SPELLED, (spelling, peer_id)))
        if self.alerted:
            entries.add((ALERTED, (peer_id,)))
            for severity in PAGING_SEVERITIES:
                if f"paging:{severity}" in self.counts:
                    entries.add((PAGING, (severity, self.team or "", self.rank or 0, peer_id)))
        if "low_stakes" in self.counts:
            entries.add((LOW_ON_STAKE, (peer_id,)))
        if self.backfill_id is not None:
            entries.add((IN_BACKFILL, (self.backfill_id, peer_id)))
        elif self.due != NEVER:
            entries.add((TIMER, (self.due, peer_id)))
        return entries

    def totals(self) -> dict[str, int]:
        """What it adds to the partition's running counts: the fleet's, and its team's."""
        if self.team is None:
            return self.counts
        return self.counts | {f"{self.team}\0{name}": n for name, n in self.counts.items()}


LISTING: Final = CellKind("=", Listing)


def listing_key(peer_id: str) -> str:
    return LISTING.key(peer_id, "")


def team_counts(totals: Mapping[str, int]) -> dict[str, Counter[str]]:
    """Each team's part of the running counts."""
    teams = defaultdict[str, Counter[str]](Counter)
    for key, count in totals.items():
        team, _, name = key.rpartition("\0")
        if team:
            teams[team][name] = count
    return dict(teams)


def relist(peer: Peer, policy: Policy, cells: Cells, totals: dict[str, int]) -> None:
    """Bring the peer's listing, the indexes and the partition's `totals` up to date."""
    peer_id, key = peer.peer_id, listing_key(peer.peer_id)
    old, new = cells.get(LISTING, key), _listing_of(peer, policy.for_peer(peer_id))
    if old == new:
        return
    with_domains = old is None or new is None or old.domains != new.domains
    before = old.entries(peer_id, with_domains) if old else set()
    after = new.entries(peer_id, with_domains) if new else set()
    for index, parts in before - after:
        index.remove(cells, *parts)
    for index, parts in after - before:
        index.add(cells, *parts)
    was, now = old.totals() if old else {}, new.totals() if new else {}
    for name, count in was.items() ^ now.items():
        totals[name] = totals.get(name, 0) + (count if now.get(name) == count else -count)
    if new is None:
        cells.delete(key)
    else:
        cells.put(key, new)


def nonzero(totals: dict[str, int]) -> dict[str, int]:
    """The running counts as they are stored."""
    return {name: count for name, count in sorted(totals.items()) if count}


def _listing_of(peer: Peer, policy: Policy) -> Listing | None:
    if peer.is_gone:
        return None
    alerted, counts = peer.alerts.seq > 0, {"grace": 1} if timers.in_grace(peer) else {}
    if peer.forgotten:
        return Listing(None, 0, 0, -1, [], alerted, peer.backfill_id, peer.due, counts)
    rank, record, claims = rank_of(peer, policy), peer.calibration, sum(peer.book.claimed)
    counts["peers"] = counts[f"status:{status_at(rank)}"] = 1
    if peer.retired_at is None:
        counts |= _counts_of(peer, policy, claims)
    brier, gap = -1, 0
    if record.scored:
        sums = record.all_domains()
        brier = sum([domain.brier for domain in sums]) // record.scored
        gap = round(sum([sum(domain.gaps) for domain in sums]) / record.scored / 1e7)
    domains = sorted(filter(None, {*record.domains, *peer.domains}))
    team = policy.team_of(peer.peer_id)
    return Listing(
        rank,
        peer.last_active,
        claims,
        brier,
        domains,
        alerted,
        peer.backfill_id,
        peer.due,
        counts,
        team,
        gap,
    )


def _counts_of(peer: Peer, policy: Policy, claims: int) -> dict[str, int]:
    book = peer.book
    counts = {
        f"verdict:{peer_gate(peer.calibration, policy).verdict}": 1,
        "claims": claims,
        "decided": sum(book.decided),
        "overdue": sum(book.overdue),
        "expired": sum(book.expired),
        "unmatched": book.unmatched + book.orphaned,
    }
    if peer.alerts.firing:
        counts.update(_alert_counts(peer.alerts.firing.values()))
    for name, counts_of in _COUNTERS:
        counts.update(counts_of(getattr(peer, name), policy))
    return {name: count for name, count in counts.items() if count}


def _alert_counts(alerts: Collection[Alert]) -> Iterator[tuple[str, int]]:
    findings = [alert.finding for alert in alerts]
    known = [alert.finding for alert in alerts if alert.acknowledged]
    firing = [f"firing:{each.kind}:{each.severity}" for each in findings]
    firing += [f"acknowledged:{each.kind}:{each.severity}" for each in known]
    serious = sorted({each.kind for each in findings if each.severity != "info"})
    yield from ((name, firing.count(name)) for name in sorted(set(firing)))
    yield from ((f"alerting:{kind}", 1) for kind in serious)
    yield "alerting", int(bool(serious))
    unknown = [alert.finding for alert in alerts if not alert.acknowledged]
    if paging := [each for each in unknown if each.severity != "info"]:
        yield from ((f"unacknowledged:{each.kind}", 1) for each in paging)
        worst = min((each.severity for each in paging), key=PAGING_SEVERITIES.index)
        yield f"paging:{worst}", 1
