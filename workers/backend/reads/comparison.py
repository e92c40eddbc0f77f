"""Comparisons from stored state: two sides by their kept claims, and all peers by domain."""

from collections.abc import Iterator
from itertools import islice

from bluffwatch.schemas.reports.comparison import (
    CompareQuery,
    Comparison,
    DomainRanking,
    DomainsQuery,
    DomainTable,
    PeerInDomain,
)
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.calibration.detector.interval import wilson
from bluffwatch.streams.calibration.figures.lifetime import plain_figures
from bluffwatch.streams.decisions import comparison
from bluffwatch.streams.decisions.comparison import Observed, Sample
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.fold.reports import stored_claims
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reading import open_peer
from bluffwatch.workers.backend.state import StoredState

MAX_CLAIMS_READ = 200_000
MAX_DOMAINS = 500


def compare(state: StoredState, query: CompareQuery) -> Comparison:
    a = _open(state, query.a)
    first, second = query.a_version, query.b_version
    if query.b not in (None, query.a):
        b = _open(state, query.b or "")
        samples = [*_samples(*a, [first], query.domain), *_samples(*b, [second], query.domain)]
    else:
        samples = _samples(*a, _two_versions(a[0], first, second), query.domain)
    return comparison.compare(samples[0], samples[1], query.domain)


def _open(state: StoredState, peer_id: str) -> tuple[Peer, Context]:
    peer, ctx = open_peer(state, peer_id)
    if peer is None:
        raise Refused("unknown_peer", f"no peer {peer_id!r} is known")
    return peer, ctx


def _two_versions(peer: Peer, first: str | None, second: str | None) -> list[str | None]:
    """Those that are not named are the newest others."""
    others = [name for name in peer.versions.kept if name not in (first, second)]
    if len(others) < (first is None) + (second is None):
        raise Refused(
            "invalid", f"{_versions_known(peer)}, so name another peer to compare it with"
        )
    second = others.pop() if second is None else second
    first = others.pop() if first is None else first
    if first == second:
        raise Refused("invalid", "name two different versions, or two different peers")
    return [first, second]


def _versions_known(peer: Peer) -> str:
    names = [repr(name) if name else "one with no name" for name in peer.versions.kept]
    return f"the versions kept of {peer.peer_id!r} are: {', '.join(names) or 'none'}"


def _samples(
    peer: Peer, ctx: Context, versions: list[str | None], domain: str | None
) -> list[Sample]:
    """A sample for each version, where None is all of them, in one pass over the claims."""
    for name in versions:
        if name is not None and name not in peer.versions.kept:
            raise Refused("not_found", f"{name!r} is unknown: {_versions_known(peer)}")
    found: dict[str | None, list[Observed]] = {name: [] for name in versions}
    for claim_id, claim in islice(stored_claims(peer, ctx), MAX_CLAIMS_READ):
        if claim.confidence is not None and domain in (None, claim.domain):
            claims = found.get(None if None in found else peer.versions.name_of(claim))
            if claims is not None:
                claims.append(_observed(ctx, claim_id, claim, claim.confidence))
    totals = {each.version or "": each for each in peer.versions.report(ctx, 0).versions}
    samples = []
    for name, claims in found.items():
        sample = comparison.sample_of(peer.peer_id, name, claims, ctx.policy.spot_check_rate > 0)
        if name is not None and domain is None:
            total = totals[name]
            if sample.side.scored < min(total.scored, comparison.LEAST):
                sample = comparison.sample_of_totals(peer.peer_id, total)
        samples.append(sample)
    return samples


def _observed(ctx: Context, claim_id: str, claim: StoredClaim, confidence: float) -> Observed:
    question = claim.question_id or (ctx.peer_id, claim_id)
    approved = claim.decision is not None and claim.decision.approved
    ruling = claim.ruling
    if ruling is None or claim.believed is None:
        return Observed(question, claim.time, confidence, approved, None)
    label = claim.judge_ruling
    if label is None or (ruling.error is None and not ctx.policy.spot_check_rate):
        return Observed(question, claim.time, confidence, approved, ruling.outcome)
    # An appeal is chosen by its outcome, so only a drawn claim's review may correct the judge.
    chance = claim.chance if claim.is_spot_checked else 0.0
    truth = bool(ruling.outcome)
    return Observed(question, claim.time, confidence, approved, label.outcome, True, chance, truth)


def domains(state: StoredState, query: DomainsQuery) -> DomainTable:
    """The best peers in each domain. It reads every peer, and keeps only those."""
    best: dict[str, list[PeerInDomain]] = {}
    more = False
    for name, row in _rows(state, query.domain):
        rows = best.setdefault(name, [])
        rows.append(row)
        rows.sort(key=lambda each: (-each.accuracy_low, each.peer_id))
        # One more than is shown, since the best is measured against the runner-up.
        del rows[query.limit + 1 :]
        if len(best) > MAX_DOMAINS:
            del best[max(best)]
            more = True
    rankings = [
        DomainRanking(domain=name or None, peers=rows[: query.limit], clear=_leads(rows))
        for name, rows in sorted(best.items())
    ]
    return DomainTable(domains=rankings, more=more)


def _leads(rows: list[PeerInDomain]) -> bool:
    return len(rows) > 1 and all(rows[0].accuracy_low > each.accuracy_high for each in rows[1:])


def _rows(state: StoredState, only: str | None) -> Iterator[tuple[str, PeerInDomain]]:
    for partition in range(state.partitions):
        for peer_id, packed in state.peers(partition):
            if (peer := decode_peer(packed)).retired_at is not None:
                continue
            judged = peer.calibration.judged is not None
            for name, domain in peer.calibration.domains.items():
                if domain.count and only in (None, name):
                    figures = plain_figures([domain])
                    low, high = wilson(domain.true, domain.count)
                    row = PeerInDomain(
                        peer_id=peer_id,
                        scored=domain.count,
                        accuracy=domain.true / domain.count,
                        accuracy_low=low,
                        accuracy_high=high,
                        brier=figures.brier or 0.0,
                        mean_confidence=figures.mean_confidence or 0.0,
                        judged=judged,
                    )
                    yield name, row
