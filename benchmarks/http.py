"""The embedded server over HTTP: durable events a second, and the latency of `assess`.

    python -m benchmarks.http [--events N] [--peers N] [--batch N] [--senders N] [--folder DIR]

The server is a real `bluffwatch serve` on a fresh folder. Bodies are encoded beforehand, so the
senders cost little. Half the events are claims, and half their resolutions, one batch later.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import json

DOMAINS = 8


@contextmanager
def server(folder: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "bluffwatch", "serve", "--port", "0", "--data", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            yield urlsplit(process.stdout.readline().strip()).netloc
        finally:
            process.terminate()


def call(connection: HTTPConnection, path: str, body: bytes | None = None) -> bytes:
    connection.request("GET" if body is None else "POST", path, body)
    response = connection.getresponse()
    answer = response.read()
    if response.status not in (200, 202):
        raise SystemExit(f"{path} answered {response.status}: {answer[:200]!r}")
    return answer


def bodies(sender: int, events: int, peers: int, batch: int) -> list[bytes]:
    """Honest peers, drawn at random for each claim, with ids as scattered as UUIDs."""
    chance = random.Random(sender)
    made, due = [], []
    for _ in range(events // batch):
        body, due = due, []
        for _ in range(batch // 2):
            confidence = chance.randrange(50, 100) / 100
            peer_id, claim_id = f"peer-{chance.randrange(peers)}", chance.randbytes(16).hex()
            ids = {"peer_id": peer_id, "claim_id": claim_id}
            domain = f"domain-{chance.randrange(DOMAINS)}"
            body.append({"type": "claim", **ids, "confidence": confidence, "domain": domain})
            due.append({"type": "resolution", **ids, "outcome": chance.random() < confidence})
        chance.shuffle(body)
        made.append(json.encode(body))
    return [*made, json.encode(due)]


def send_all(address: str, batches: list[bytes]) -> int:
    with closing(HTTPConnection(address)) as connection:
        return sum(json.decode(call(connection, "/v1/events", b))["accepted"] for b in batches)


def assess_once(connection: HTTPConnection, chance: random.Random, peers: int) -> float:
    claim = {"peer_id": f"peer-{chance.randrange(peers)}", "confidence": 0.95, "domain": "domain-0"}
    body, start = json.encode(claim), time.perf_counter()
    call(connection, "/v1/assess", body)
    return (time.perf_counter() - start) * 1000


def spread(times: list[float]) -> str:
    ordered = sorted(times)
    p50, p99 = (ordered[int(share * len(ordered))] for share in (0.5, 0.99))
    return f"p50 {p50:.2f} ms, p99 {p99:.2f} ms over {len(times):,} calls"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--peers", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=1000)
    parser.add_argument("--senders", type=int, default=8)
    parser.add_argument("--assessments", type=int, default=5000)
    parser.add_argument("--folder", help="where to put the data: use a real disk")
    args = parser.parse_args()
    share = args.events // args.senders
    work = [bodies(sender, share, args.peers, args.batch) for sender in range(args.senders)]
    chance = random.Random(0)

    with (
        tempfile.TemporaryDirectory(dir=args.folder) as folder,
        server(Path(folder)) as address,
        closing(HTTPConnection(address)) as connection,
        ThreadPoolExecutor(args.senders) as pool,
    ):
        call(connection, "/readyz")
        start = time.perf_counter()
        sending = [pool.submit(send_all, address, batches) for batches in work]
        loaded = []
        while not all(each.done() for each in sending):
            loaded.append(assess_once(connection, chance, args.peers))
            time.sleep(0.02)
        seconds = time.perf_counter() - start
        accepted = sum(each.result() for each in sending)

        quiet = [assess_once(connection, chance, args.peers) for _ in range(args.assessments)]
        start = time.perf_counter()
        peers = json.decode(call(connection, "/v1/peers"))["peers"]
        listing = time.perf_counter() - start
        counted = sum(peer["claims"] + peer["resolved"] for peer in peers)
        if counted != accepted:
            raise SystemExit(f"{accepted:,} events were accepted, and {counted:,} counted")
        size = sum(path.stat().st_size for path in Path(folder).iterdir())

    print(f"{accepted:,} events, {len(peers):,} peers, {args.senders} x batches of {args.batch:,}")
    print(f"events a second    {accepted / seconds:,.0f}")
    print(f"assess             {spread(quiet)}")
    print(f"assess, saturated  {spread(loaded)}")
    print(f"first /v1/peers    {listing:.2f} s")
    print(f"on disk            {size / accepted:,.0f} bytes an event")


if __name__ == "__main__":
    main()
