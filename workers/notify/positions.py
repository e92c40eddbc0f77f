"""Reading verdicts on from an endpoint's stored position, or finding the way back into step."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

from msgspec import DecodeError, json, structs

from bluffwatch.schemas.http import START, AlertSnapshot
from bluffwatch.schemas.outputs import Verdict
from bluffwatch.schemas.reports.peers import PeerAlerts
from bluffwatch.subscriber.standing import Standing, read_record
from bluffwatch.transport.errors import CursorExpired
from bluffwatch.workers.backend.backend import Backend, DirectBackend, VerdictBatch
from bluffwatch.workers.backend.cursors import SEALED, Cursor
from bluffwatch.workers.notify.messages import read_notice, sample_verdict
from bluffwatch.workers.notify.outbox import Outbox
from bluffwatch.workers.remote.backend import RemoteBackend

log = logging.getLogger(__name__)


def resume(backend: Backend, position: str | None) -> AsyncGenerator[VerdictBatch, None]:
    """From the start if there is no position. Raises CursorExpired."""
    if position and not position.startswith(SEALED) and Cursor.parse(position) is None:
        raise CursorExpired("the position is from before an upgrade")
    return backend.follow(position or START)


def records_in(batch: Iterable[bytes]) -> Iterator[tuple[Verdict | PeerAlerts, bytes]]:
    for data in batch:
        try:
            data.decode()
            record = read_record(data)
        except (DecodeError, UnicodeDecodeError, RecursionError) as error:
            log.error("skipped a record that is not a verdict: %s", error)
        else:
            yield record, data


async def begin_again(backend: Backend, outbox: Outbox) -> None:
    """Queue an end for each open alert that no longer fires, and a start for each missed one."""
    open_alerts = outbox.open_alerts()
    standing, snapshot = Standing(open_alerts), await _stored_alerts(backend)
    # The log has each verdict byte for byte, and says why an alert ended.
    published: dict[str, bytes] = {}
    async with aclosing(backend.follow(START)) as batches:
        first = batch = await anext(batches)
        while True:
            for record, data in records_in(batch.verdicts):
                standing.add(record)
                if isinstance(record, Verdict):
                    published[record.alert_id] = data
                    if record.status != "firing" and record.alert_id not in open_alerts:
                        del published[record.alert_id]
            if batch.caught_up:
                break
            batch = await anext(batches)
    if snapshot is not None:
        standing.replace(snapshot.peers)
    elif start := Cursor.parse(first.cursor):
        standing.is_whole = not any(start.offsets)

    def encoded(verdict: Verdict) -> bytes:
        data = published.get(verdict.alert_id)
        return data if data and read_record(data) == verdict else json.encode(verdict)

    firing = standing.firing
    held = {
        name: json.decode(data, type=Verdict) if data else _held_by_id(name, firing, outbox)
        for name, data in open_alerts.items()
    }
    outbox.begin_again(
        ((read_notice(data), data) for data in map(encoded, standing.differences(held))),
        {name: encoded(firing[name]) for name in firing.keys() & held.keys()},
        standing.seen.latest,
        (snapshot or batch).cursor,
    )


async def _stored_alerts(backend: Backend) -> AlertSnapshot | None:
    """None on a cluster, whose notifier needs no Redis: the verdict topic says it all."""
    if isinstance(backend, RemoteBackend):
        return await asyncio.to_thread(backend.get, "/v1/alerts", AlertSnapshot)
    if isinstance(backend, DirectBackend) and backend.name == "embedded":
        peers, cursor = await backend.alerts()
        return AlertSnapshot(peers=peers, cursor=str(cursor))
    return None


def _held_by_id(alert_id: str, firing: dict[str, Verdict], outbox: Outbox) -> Verdict:
    """0.1.0 kept only an open alert's id. If the record has lost it too, its peer is unknown."""
    if alert_id in firing and outbox.has_seen(firing[alert_id].verdict_id):
        return firing[alert_id]
    blank = json.decode(sample_verdict("firing"), type=Verdict)
    return structs.replace(blank, alert_id=alert_id, peer_id="", policy_version="")
