"""Opening stored state as the fold would see it, for the reports that `Fleet` gives."""

from functools import lru_cache

from msgspec import msgpack

from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.fold.header import decode_header
from bluffwatch.streams.fold.peer import Peer, decode_peer
from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.backend.state import StoredState, cells_of


@lru_cache(maxsize=32)
def _setting_of(header: bytes | None) -> tuple[Policy, str, int]:
    """The policy, its version and the clock."""
    if header is None:
        return Policy(), policy_version(Policy()), BEFORE_ALL
    decoded = decode_header(header)
    return *_policy_of(msgpack.encode(decoded.policy)), decoded.clock


@lru_cache(maxsize=4)
def _policy_of(packed: bytes) -> tuple[Policy, str]:
    """A header changes at every commit, and a policy's teams are costly to prepare."""
    policy = msgpack.decode(packed, type=Policy)
    return policy, policy_version(policy)


def open_partition(state: StoredState, partition: int, peer_id: str = "") -> Context:
    """A partition's policy, clock and cells."""
    policy, version, clock = _setting_of(state.header(partition))
    cells = cells_of(state, partition)
    policy = policy.for_peer(peer_id) if peer_id else policy
    return Context(peer_id, policy, version, cells, time=clock, clock=clock)


def open_peer(state: StoredState, peer_id: str) -> tuple[Peer | None, Context]:
    if not peer_id.isprintable() and peer_id.encode(errors="replace").decode() != peer_id:
        return None, Context()  # Not text, as a command line can be: no event could name it.
    partition = partition_of(peer_id, state.partitions)
    ctx = open_partition(state, partition, peer_id)
    packed = state.peer(partition, peer_id)
    if packed is None or (peer := decode_peer(packed, peer_id)).forgotten:
        return None, ctx
    live = ctx.clock if peer.backfill_id is None else BEFORE_ALL
    ctx.time = ctx.clock = max(peer.clock, peer.live, live)
    return peer, ctx
