"""Memory, pages and scrapes in a very large fleet: `python -m benchmarks.fleet`.

A real server or worker takes in `--peers` peers with one claim each, of which 1,000 stay active.
Reads are timed with a tenth of the peers, and again with them all: each figure is the least of
40 tries. Linux only. `--cluster` needs Kafka and Redis: run it under `./run services --`.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import httpx

from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.backend import fleet_page
from bluffwatch.workers.backend.state import StoredState
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.embedded.reader import Readers
from tests.services.cluster import Cluster
from tests.services.process import free_port, wait_until
from tests.support.server import claim, resolution, serve

ACTIVE, BATCH, ROUNDS = 1000, 2000, 40
MOST_MIB, MOST_GROWTH = 512, 1.5

Events = list[dict[str, Any]]


class Runtime(NamedTuple):
    send: Callable[[Events], object]
    state: Callable[[], AbstractContextManager[StoredState]]
    metrics_url: str
    pid: int


@contextmanager
def embedded(folder: Path) -> Iterator[Runtime]:
    with serve(folder) as server, closing(Readers(server.data, 1)) as readers:
        yield Runtime(server.post, readers.view, f"{server.url}/metrics", server.process.pid)


@contextmanager
def cluster(folder: Path) -> Iterator[Runtime]:
    kafka, redis = os.environ["BLUFFWATCH_KAFKA"], os.environ["BLUFFWATCH_REDIS"]
    deployment, port = Cluster(kafka, redis, f"fleet-{uuid4().hex[:8]}", folder), free_port()
    topics = {"claim": "claims", "resolution": "resolutions", "policy": "control"}

    def send(events: Events) -> None:
        records = [events[at : at + 500] for at in range(0, len(events), 500)]
        deployment.send(topics[events[0]["type"]], records)

    try:
        deployment.create_topics(6)
        worker = deployment.worker("--metrics-port", str(port))
        with closing(RedisState(deployment.settings)) as state:
            url = f"http://127.0.0.1:{port}/metrics"
            yield Runtime(send, lambda: nullcontext(state), url, worker.pid)
    finally:
        deployment.remove()


def count(runtime: Runtime, name: str) -> int:
    try:
        with runtime.state() as state:
            return fleet_page.counts(state)[name]
    except Unavailable:
        return 0


def grow(runtime: Runtime, start: int, end: int) -> int:
    """Returns a time after which only the active peers have acted."""
    for first in range(start, end, BATCH):
        numbers = range(first, min(first + BATCH, end))
        runtime.send(
            [claim(f"run-{n * 2654435761 % 2**32:08x}", 1, domain="runs") for n in numbers]
        )
    wait_until(lambda: count(runtime, "peers") >= end + (ACTIVE if start else 0), seconds=3600)
    since, decided = time.time_ns() // 1_000_000, count(runtime, "decided")
    for turn in range(end, end + 5):
        runtime.send([claim(f"agent-{n}", turn, domain="law") for n in range(ACTIVE)])
        runtime.send([resolution(f"agent-{n}", turn, n % 9 > 0) for n in range(ACTIVE)])
    wait_until(lambda: count(runtime, "decided") == decided + 5 * ACTIVE, seconds=600)
    # Let the state be stored.
    time.sleep(4)
    return since


def time_reads(runtime: Runtime, since: int) -> dict[str, float]:
    def read(function: Callable[..., object], **query: Any) -> None:
        with runtime.state() as state:
            function(state, **query)

    page = partial(read, fleet_page.page)
    reads: dict[str, Callable[[], object]] = {
        "a page by id": page,
        "a page by status": partial(page, sort="status"),
        "a page of the active, by status": partial(page, since=since, sort="status"),
        "a page of one domain, by Brier score": partial(page, domain="law", sort="brier"),
        "a page of a search": partial(page, search="run-a*"),
        "the counts": partial(read, fleet_page.counts),
        "a scrape": lambda: http.get(runtime.metrics_url).raise_for_status(),
    }
    with httpx.Client(trust_env=False, timeout=60) as http:
        return {name: min(_seconds(each) for _ in range(ROUNDS)) for name, each in reads.items()}


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=int, default=1_000_000)
    parser.add_argument("--cluster", action="store_true")
    options = parser.parse_args()
    opening, peers = cluster if options.cluster else embedded, options.peers
    with tempfile.TemporaryDirectory() as folder, opening(Path(folder)) as runtime:
        runtime.send([{"type": "policy", "policy": {"max_peers": 2 * peers + ACTIVE}}])
        began = time.monotonic()
        small = time_reads(runtime, grow(runtime, 0, peers // 10))
        large = time_reads(runtime, grow(runtime, peers // 10, peers))
        status = Path(f"/proc/{runtime.pid}/status").read_text()
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
    print(f"{peers:,} peers in {time.monotonic() - began:.0f} s; peak memory {peak:.0f} MiB")
    for name, seconds in large.items():
        before = small[name]
        print(
            f"{name}: {before * 1000:.1f} ms, then {seconds * 1000:.1f} ({seconds / before:.2f}x)"
        )
    pages = [large[name] / small[name] for name in large if "page" in name]
    sys.exit(peak > MOST_MIB or max(pages) > MOST_GROWTH)


if __name__ == "__main__":
    main()
