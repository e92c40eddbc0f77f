"""What an operator's act would do: the fold itself, run on a copy that is never stored."""

import time
from functools import partial

from msgspec import json

from bluffwatch.schemas.events import Event, topic_of
from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.reports.oversight import Preview
from bluffwatch.streams.base.cells import Source
from bluffwatch.streams.fold import reports
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.intake.ledger import decode_record, partition_of
from bluffwatch.streams.intake.router import Intake
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reading import open_peer
from bluffwatch.workers.backend.state import StoredState, cells_of
from bluffwatch.workers.backend.teams import naming_only, teams_of


def preview(state: StoredState, event: Event) -> Preview:
    """Raises Refused where the fold would reject the event."""
    peer_id: str | None = getattr(event, "peer_id", None)
    if peer_id is None or topic_of(event) != "control":
        raise Refused("invalid", "only a control event with a `peer_id` can be previewed")
    before, ctx = open_peer(state, peer_id)
    if before is None:
        raise Refused("unknown_peer", f"no peer {peer_id!r} is known")
    partition = partition_of(peer_id, state.partitions)
    cells = cells_of(state, partition)
    source = Source(partial(state.some_peers, partition), cells.source, cells.index)
    fold = Fold(partition, state.partitions, state.header(partition), source)
    now = max(time.time_ns() // 1_000_000, fold.header.latest)
    routed = Intake(state.partitions).route_events("preview", [(0, now, event)])
    outputs = fold.apply([decode_record(record) for record in routed.ledger[partition]])
    for rejection in outputs.rejected:
        raise Refused("invalid", rejection.message)
    after, teams = fold.peers.get(peer_id), teams_of(state)
    verdicts = [json.decode(body, type=Verdict) for _, body in outputs.verdicts]
    alerts = reports.alerts_of(after).alerts if after else []
    return Preview(
        before=reports.summarise(before, ctx.policy),
        after=reports.summarise(after, ctx.policy) if after else None,
        verdicts=[naming_only(each, teams) for each in verdicts],
        alerts=[naming_only(each, teams) for each in alerts],
    )
