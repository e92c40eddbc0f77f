"""Memory, pages and scrapes in a very large fleet: `python -m benchmarks.fleet`.

A real server or worker takes in `--peers` peers with one claim each, of which 1,000 stay active.
A second one takes a tenth as many. Reads of the two take turns, so that a change in the machine's
speed meets both. Linux only. `--cluster` needs Kafka and Redis: run it under `./run services --`.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median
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


def grow(runtime: Runtime, end: int) -> int:
    """Returns a time after which only the active peers have acted."""
    runtime.send([{"type": "policy", "policy": {"max_peers": 2 * end + ACTIVE}}])
    for first in range(0, end, BATCH):
        numbers = range(first, min(first + BATCH, end))
        runtime.send(
            [claim(f"run-{n * 2654435761 % 2**32:08x}", 1, domain="runs") for n in numbers]
        )
    wait_until(lambda: count(runtime, "peers") >= end, seconds=3600)
    since, decided = time.time_ns() // 1_000_000, count(runtime, "decided")
    for turn in range(5):
        runtime.send([claim(f"agent-{n}", turn, domain="law") for n in range(ACTIVE)])
        runtime.send([resolution(f"agent-{n}", turn, n % 9 > 0) for n in range(ACTIVE)])
    wait_until(lambda: count(runtime, "decided") == decided + 5 * ACTIVE, seconds=600)
    # Let the state be stored.
    time.sleep(4)
    return since


def reads_of(runtime: Runtime, since: int, http: httpx.Client) -> dict[str, Callable[[], object]]:
    def read(function: Callable[..., object], **query: Any) -> None:
        with runtime.state() as state:
            function(state, **query)

    page = partial(read, fleet_page.page)
    return {
        "a page by id": page,
        "a page by status": partial(page, sort="status"),
        "a page of the active, by status": partial(page, since=since, sort="status"),
        "a page of one domain, by Brier score": partial(page, domain="law", sort="brier"),
        "a page of a search": partial(page, search="run-a*"),
        "the counts": partial(read, fleet_page.counts),
        "a scrape": lambda: http.get(runtime.metrics_url).raise_for_status(),
    }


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
    with ExitStack() as running:
        http = running.enter_context(httpx.Client(trust_env=False, timeout=60))
        fleets = []
        for size in (peers // 10, peers):
            folder = running.enter_context(tempfile.TemporaryDirectory())
            runtime, began = running.enter_context(opening(Path(folder))), time.monotonic()
            fleets.append(reads_of(runtime, grow(runtime, size), http))
            print(f"{size:,} peers in {time.monotonic() - began:.0f} s", flush=True)
        growths = {}
        for name in fleets[0]:
            turns = [[_seconds(reads[name]) for reads in fleets] for _ in range(ROUNDS)]
            small, large = (1000 * median(times) for times in zip(*turns, strict=True))
            growths[name] = median(second / first for first, second in turns)
            print(f"{name}: {small:.1f} ms, and {large:.1f} ({growths[name]:.2f}x)")
        status = Path(f"/proc/{runtime.pid}/status").read_text()
        peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
        print(f"peak memory with {peers:,} peers: {peak:.0f} MiB", flush=True)
    pages = [growth for name, growth in growths.items() if "page" in name]
    sys.exit(peak > MOST_MIB or max(pages) > MOST_GROWTH)


if __name__ == "__main__":
    main()
