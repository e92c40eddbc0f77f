"""Who was accused and who was cleared in some period, from the verdicts that each peer keeps."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from itertools import islice

from msgspec import json

from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.reports.oversight import (
    Accusations,
    AccusationsQuery,
    Change,
    ChangeOfStanding,
)
from bluffwatch.streams.fold.alert_book import VERDICTS_KEPT
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.fleet_page import alerted_peers
from bluffwatch.workers.backend.reading import open_partition
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.backend.teams import naming_only, teams_of

MAX_PEERS_READ = 20_000

_decode = json.Decoder(Verdict).decode


def accusations(state: StoredState, query: AccusationsQuery) -> Accusations:
    start, end = query.start, query.end
    if start and end and start >= end:
        raise Refused("invalid", "`start` must be before `end`")
    found: list[ChangeOfStanding] = []
    complete, peers = True, alerted_peers(state)
    for partition, peer in islice(peers, MAX_PEERS_READ):
        ctx = open_partition(state, partition, peer.peer_id)
        history = list(map(_decode, reversed(peer.alerts.history(ctx))))
        is_whole = len(history) < VERDICTS_KEPT or history[0].seq == 1
        if not is_whole:
            complete &= start is not None and history[0].at < start
        found += [
            ChangeOfStanding(change=change, verdict=verdict)
            for change, verdict in _changes(history, is_whole)
            if (start is None or start <= verdict.at) and (end is None or verdict.at < end)
        ]
        if len(found) > 2 * query.limit:
            found = _newest(found, query.limit + 1)
    complete &= len(found) <= query.limit and next(peers, None) is None
    changes = _newest(found, query.limit)
    for each in changes:
        each.verdict = naming_only(each.verdict, teams_of(state))
    return Accusations(changes=changes, complete=complete)


def _newest(found: list[ChangeOfStanding], count: int) -> list[ChangeOfStanding]:
    return nlargest(count, found, key=lambda c: (c.verdict.at, c.verdict.peer_id, c.verdict.seq))


def _changes(history: Sequence[Verdict], is_whole: bool) -> Iterator[tuple[Change, Verdict]]:
    """An accusation is one alert, however its slices change. Only its start adds to `firing`."""
    firing = 0 if is_whole else history[0].firing
    for verdict in history:
        # An end keeps its alert's kind and severity, and the other findings are only notes.
        if verdict.kind == "calibration_divergence" and verdict.severity != "info":
            if verdict.status != "firing":
                yield _ending(verdict), verdict
            elif verdict.firing > firing:
                yield "accused", verdict
        firing = verdict.firing


def _ending(verdict: Verdict) -> Change:
    if verdict.status == "retracted":
        return "retracted"
    return "cleared" if verdict.evidence.get("reason") == "cleared" else "excused"
