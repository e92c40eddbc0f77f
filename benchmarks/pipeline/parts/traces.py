"""What a span costs on a cluster, and an event that is read from spans.

The exports are those of `benchmarks.spans`. They go to a real server, one after another.
"""

import json
import sys
from contextlib import closing
from http.client import HTTPConnection

from benchmarks.http import call
from benchmarks.pipeline.contenders import start_worker
from benchmarks.pipeline.counts import Miscount
from benchmarks.pipeline.report import Row, figure
from benchmarks.pipeline.rig import Rig
from benchmarks.pipeline.run import Run
from benchmarks.spans import send, template
from tests.services.process import free_port, wait_until

_EXPORTS = 100
_WARM_UP = 3


def traces(run: Run) -> list[Row]:
    (body, size), exports = template(with_parents=True), run.scaled(_EXPORTS)
    with Rig() as rig:
        start_worker(rig)
        port = free_port()
        address = f"127.0.0.1:{port}"
        rig.start(sys.executable, "-m", "bluffwatch", "serve", "--port", port).wait_for_log(address)
        send(address, body, 0, range(_WARM_UP))
        before = _figures(rig, address, size * _WARM_UP)
        send(address, body, 0, range(_WARM_UP, _WARM_UP + exports))
        after = _figures(rig, address, size * (_WARM_UP + exports))
    worker, server, redis, spans, events = (b - a for a, b in zip(before, after, strict=True))
    if not events:
        raise Miscount("no event was read from the spans")
    return [
        figure(f"Spans of {len(body) // size:,} bytes", spans, "{:,}"),
        figure("Claims and calls read from them", events, "{:,}"),
        figure("The server, per span", 1e6 * server / spans, "{:.0f} µs"),
        figure("Worker and Redis, per span", 1e6 * (worker + redis) / spans, "{:.0f} µs"),
        figure("All three, per event", 1e6 * (server + worker + redis) / events, "{:,.0f} µs"),
    ]


def _figures(rig: Rig, address: str, spans: int) -> list[float]:
    """Once that many spans are stored: the seconds of CPU so far, the spans, and their events."""

    def report() -> dict[str, int]:
        with closing(HTTPConnection(address)) as connection:
            return json.loads(call(connection, "/v1/traces"))

    rig.wait_until_done()
    wait_until(lambda: report()["spans"] == spans, "every span to be counted")
    # The events that were derived are in the ledger only now.
    rig.wait_until_done()
    found = report()
    return [*rig.cpu_seconds(), rig.redis_cpu_seconds(), spans, found["claims"] + found["calls"]]
