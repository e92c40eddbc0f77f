"""Answers about peers, from stored state. Every runtime is read through this."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b

from msgspec import json, structs

from bluffwatch.schemas.consensus import Consensus, ConsensusRequest
from bluffwatch.schemas.events import Claim, Event
from bluffwatch.schemas.http import PeerPage, PeersQuery
from bluffwatch.schemas.outputs import Assessment
from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.comparison import (
    CompareQuery,
    Comparison,
    DomainsQuery,
    DomainTable,
)
from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.schemas.reports.oversight import Accusations, AccusationsQuery, Preview, TeamList
from bluffwatch.schemas.reports.peers import ActivePolicy, PeerAlerts, PeerReport, PeerSummary
from bluffwatch.schemas.reports.reviews import (
    ResolvedQuery,
    ResolverList,
    ReviewList,
    ReviewsQuery,
    VoidPreview,
)
from bluffwatch.schemas.reports.traces import TraceReport
from bluffwatch.streams.base.times import to_millis
from bluffwatch.streams.fold import reports
from bluffwatch.streams.fold.assessment import assess
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.workers.backend import fleet_page
from bluffwatch.workers.backend.reading import open_partition, open_peer
from bluffwatch.workers.backend.reads import comparison, reviews
from bluffwatch.workers.backend.reads.accusations import accusations
from bluffwatch.workers.backend.reads.consensus import consensus
from bluffwatch.workers.backend.reads.preview import preview
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.backend.teams import (
    TeamState,
    naming_only,
    policy_for_teams,
    require_teams,
    teams_of,
)
from bluffwatch.workers.backend.traces import understood


class Fleet:
    """Calls block, and raise `Unavailable` when the store cannot give a true answer.

    A new read is a method here and a route in `api/`, which `RemoteFleet` then calls.
    """

    def __init__(self, state: StoredState) -> None:
        self.state = state
        # A summary costs far more than a hash, and most peers are unchanged between two listings.
        self._summaries: dict[tuple[bytes, str], PeerSummary] = {}

    def within(self, teams: Sequence[str], *, strict: bool = False) -> "Fleet":
        """The same answers, for only these teams, if any. With `strict`, each must exist."""
        if not teams:
            return self
        state = TeamState(self.state, teams)
        require_teams(state.policy, teams if strict else ())
        return Fleet(state)

    def teams(self) -> TeamList:
        return TeamList(fleet_page.team_summaries(self.state))

    def policy(self) -> ActivePolicy:
        ctx = open_partition(self.state, 0)
        active = ActivePolicy(version=ctx.policy_version, policy=ctx.policy.for_team(None))
        teams = teams_of(self.state)
        return active if teams is None else policy_for_teams(active, teams)

    def peers(self) -> list[PeerSummary]:
        """Every peer, by id."""
        known, summaries = self._summaries, {}
        for partition in range(self.state.partitions):
            ctx = open_partition(self.state, partition)
            policy, version = ctx.policy, ctx.policy_version
            for _, packed in self.state.peers(partition):
                key = (blake2b(packed, digest_size=16).digest(), version)
                if key in known:
                    summaries[key] = known[key]
                elif not (peer := decode_peer(packed)).forgotten:
                    summaries[key] = reports.summarise(peer, policy)
        self._summaries = summaries
        return sorted(summaries.values(), key=lambda summary: summary.peer_id)

    def page(self, query: PeersQuery) -> PeerPage:
        """Some peers, at a cost that does not grow with the fleet."""
        asked = structs.asdict(query)
        asked["since"] = query.since and to_millis(query.since)
        peers, cursor, alerts = fleet_page.page(self.state, **asked)
        counts = fleet_page.counts(self.state)
        by_status, to_discount = fleet_page.status_counts(counts), counts[fleet_page.TO_DISCOUNT]
        return PeerPage(peers, cursor, by_status, to_discount, alerts)

    def peer(self, peer_id: str) -> PeerReport | None:
        peer, ctx = open_peer(self.state, peer_id)
        if peer is None:
            return None
        report, teams = reports.report(peer, ctx), teams_of(self.state)
        report.alerts = [naming_only(each, teams) for each in report.alerts]
        report.verdicts = [naming_only(each, teams) for each in report.verdicts]
        return report

    def alerts(self) -> list[PeerAlerts]:
        """What is firing, for each peer that has ever had a verdict."""
        return fleet_page.alerts(self.state)

    def accusations(self, query: AccusationsQuery) -> Accusations:
        """Who was accused, and who was cleared, in a period."""
        return accusations(self.state, query)

    def preview(self, event: Event) -> Preview:
        """What a control event about one peer would do. Nothing is recorded."""
        return preview(self.state, event)

    def assess(self, claim: Claim) -> Assessment:
        """What to believe about a claim, without recording it."""
        return json.decode(self.assess_json(claim), type=Assessment)

    def assess_json(self, claim: Claim) -> bytes:
        peer, ctx = open_peer(self.state, claim.peer_id)
        return assess(peer or Peer(claim.peer_id), ctx, claim)

    def journal(self, peer_id: str | None = None) -> Iterator[JournalRow]:
        """One peer's rows, or each peer's in turn, newest first."""
        if peer_id is not None:
            peer_ids = [peer_id]
        else:
            peer_ids = sorted(peer.peer_id for peer in self._all() if peer.evidence.journal.last)
        for each in peer_ids:
            peer, ctx = open_peer(self.state, each)
            if peer is not None:
                yield from peer.evidence.journal.newest_first(ctx)

    def claims(self, peer_id: str) -> Iterator[ClaimReceipt]:
        """The peer's resolution manifest."""
        peer, ctx = open_peer(self.state, peer_id)
        return iter(()) if peer is None else reports.receipts(peer, ctx)

    def resolved(self, query: ResolvedQuery) -> Iterator[ClaimReceipt]:
        """Claims across peers, by who resolved them and when."""
        return reviews.resolved_claims(self.state, query)

    def void_preview(self, query: ResolvedQuery) -> VoidPreview:
        return reviews.void_preview(self.state, query)

    def reviews(self, query: ReviewsQuery) -> ReviewList:
        return reviews.reviews(self.state, query)

    def resolvers(self) -> ResolverList:
        return reviews.resolvers(self.state)

    def consensus(self, request: ConsensusRequest) -> Consensus:
        return consensus(self.state, request)

    def compare(self, query: CompareQuery) -> Comparison:
        return comparison.compare(self.state, query)

    def domains(self, query: DomainsQuery) -> DomainTable:
        return comparison.domains(self.state, query)

    def traces(self) -> TraceReport:
        """What was understood of the spans that came."""
        return understood(self.state)

    def _all(self) -> Iterator[Peer]:
        for partition in range(self.state.partitions):
            yield from (decode_peer(packed) for _, packed in self.state.peers(partition))
