"""The fleet as some teams see it: no other peer exists, and no other team is named."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import merge
from typing import Any

from msgspec import json, structs, to_builtins

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import canonical_json, seal
from bluffwatch.schemas.reports.peers import ActivePolicy
from bluffwatch.streams.base.index import Index, Part
from bluffwatch.streams.fold.partition.listing import BY_ID, IN_TEAM
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reading import open_partition
from bluffwatch.workers.backend.state import StoredState, batched, cells_of, read_index

# They name resolvers, observers, domains and tools, any of which may be another team's.
_WITHHELD = ["judges", "evidence_by_domain", "aliases", "skill_tools", "trusted_observers"]
_MOVED = "The peer has left this team, and its alert went with it. It has not been cleared."


class TeamState:
    """A `StoredState` that holds only these teams' peers.

    Headers, cells and indexes are still the fleet's. Whoever reads one that is not a single
    peer's must narrow it, with `holds` or `read_order`.
    """

    def __init__(self, state: StoredState, teams: Collection[str]) -> None:
        outer = teams_of(state)
        self.teams = sorted({team for team in teams if outer is None or team in outer})
        self.policy = open_partition(state, 0).policy
        self.partitions = state.partitions
        self.header, self.cells, self.scan = state.header, state.cells, state.scan
        self._state = state

    def holds(self, peer_id: str) -> bool:
        return self.policy.team_of(peer_id) in self.teams

    def peer(self, partition: int, peer_id: str) -> bytes | None:
        return self._state.peer(partition, peer_id) if self.holds(peer_id) else None

    def some_peers(self, partition: int, peer_ids: Sequence[str]) -> Sequence[bytes | None]:
        ours = list(filter(self.holds, peer_ids))
        found = dict(zip(ours, self._state.some_peers(partition, ours), strict=True))
        return list(map(found.get, peer_ids))

    def peers(self, partition: int) -> Iterator[tuple[str, bytes]]:
        cells = cells_of(self, partition)
        listed = (name for team in self.teams for _, name in IN_TEAM[BY_ID].entries(cells, team))
        for batch in batched(listed):
            pairs = zip(batch, self.some_peers(partition, batch), strict=True)
            yield from ((peer_id, packed) for peer_id, packed in pairs if packed is not None)


def teams_of(state: StoredState) -> list[str] | None:
    """None for the whole fleet."""
    return state.teams if isinstance(state, TeamState) else None


def holds(state: StoredState, peer_id: str) -> bool:
    return not isinstance(state, TeamState) or state.holds(peer_id)


def read_order(
    state: StoredState, order: Index, start: tuple[Part, ...] = ()
) -> Iterator[tuple[Any, ...]]:
    """The entries of one of the fleet's orders, reading no other team's."""
    if not isinstance(state, TeamState):
        return read_index(state, order, start=start)
    parts = (read_index(state, IN_TEAM[order], team, start=(team, *start)) for team in state.teams)
    # After a change of policy, a peer stays listed in its old team for a moment.
    return merge(*((entry[1:] for entry in part if state.holds(entry[-1])) for part in parts))


def require_teams(policy: Policy, teams: Iterable[str]) -> None:
    """A mistyped team must not pass for one with nothing wrong."""
    for team in teams:
        if team not in policy.teams:
            raise Refused("not_found", f"the policy has no team {team[:300]!r}")


def policy_for_teams(active: ActivePolicy, teams: Collection[str]) -> ActivePolicy:
    ours = {name: team for name, team in active.policy.teams.items() if name in teams}
    blank = {name: getattr(Policy(), name) for name in _WITHHELD}
    policy = structs.replace(active.policy, teams=ours, **blank)
    return ActivePolicy(version=active.version, policy=policy, withheld=_WITHHELD)


def verdict_for_teams(verdict: Verdict, teams: Collection[str]) -> Verdict | None:
    """What those who follow only these teams hear of a published verdict, if anything.

    When a peer leaves them, they hear an end of each alert, or they would hold it for ever. Its
    `firing` and `directive` stand, so that nobody takes it for an all-clear.
    """
    if verdict.team in teams:
        return naming_only(verdict, teams)
    former = verdict.evidence.get("former_team")
    if former not in teams:
        return None
    ended = {"status": "resolved", "verdict": "MOVED", "message": _MOVED}
    return resealed(verdict, **ended, team=former, evidence={}, acknowledged=None)


def naming_only(verdict: Verdict, teams: Collection[str] | None) -> Verdict:
    """A verdict about one of their peers, without the name of a team that it had before."""
    if teams is None or {verdict.team, verdict.evidence.get("former_team")} <= {None, *teams}:
        return verdict
    evidence = {name: value for name, value in verdict.evidence.items() if name != "former_team"}
    team = verdict.team if verdict.team in teams else None
    return resealed(verdict, team=team, evidence=evidence)


def resealed(verdict: Verdict, /, **changes: object) -> Verdict:
    members = to_builtins(structs.replace(verdict, **changes))
    del members["manifest_digest"]
    return json.decode(seal(canonical_json(members)), type=Verdict)
