"""Consensus from stored state. A question's claims may lie in every partition."""

from collections.abc import Iterator

from bluffwatch.schemas.consensus import Consensus, ConsensusRequest, Vote
from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.http import UNNAMED_CLAIM
from bluffwatch.streams.base.stored_claim import CLAIM
from bluffwatch.streams.decisions.consensus import Ballot, weigh
from bluffwatch.streams.fold.assessment import appraise
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join import questions
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reading import open_partition, open_peer
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.backend.teams import holds


def consensus(state: StoredState, request: ConsensusRequest) -> Consensus:
    question_id = request.question_id
    if question_id is None:
        return weigh(_ballot_now(state, vote) for vote in request.votes or ())
    found = weigh(_recorded(state, question_id), question_id)
    if not found.answers:
        raise Refused("not_found", f"no claim with an `answer` is kept for {question_id!r}")
    return found


def _ballot_now(state: StoredState, vote: Vote) -> Ballot:
    peer, ctx = open_peer(state, vote.peer_id)
    if peer is None:
        peer = Peer(vote.peer_id)
    claim = Claim(
        peer_id=vote.peer_id,
        claim_id=UNNAMED_CLAIM,
        confidence=vote.confidence,
        domain=vote.domain,
        version=vote.version,
        answer=vote.answer,
    )
    decision = appraise(peer, ctx, claim, hindsight=False).decision
    return Ballot(vote.peer_id, vote.answer, decision.vote_weight)


def _recorded(state: StoredState, question_id: str) -> Iterator[Ballot]:
    """Each peer's first answer, with the weight that it had when it was given."""
    for partition in range(state.partitions):
        ctx = open_partition(state, partition)
        for peer_id, share in questions.shares_on(ctx, question_id).items():
            if not holds(state, peer_id):
                continue
            for claim_id in questions.claim_ids(ctx, question_id, peer_id, share):
                claim = ctx.cells.get(CLAIM, CLAIM.key(peer_id, claim_id))
                if claim and (decision := claim.decision) and decision.answer is not None:
                    yield Ballot(peer_id, decision.answer, decision.vote_weight)
                    break
