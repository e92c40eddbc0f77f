"""Release 0.1.0's own code fills each runtime and is killed under load. Today's takes over."""

import signal
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest
import redis
from confluent_kafka import Consumer, TopicPartition

from bluffwatch.workers.cluster.redis import layout
from tests.compat.readings import RELEASES, load
from tests.services.process import free_port, wait_until
from tests.support.data import ROOT
from tests.support.release import unpack_release
from tests.support.server import bluffing, claim, plain_environment, resolution, run_cli, serve

DYING = (sys.executable, "-m", "tests.compat.dying")
CLAIMS = 60


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The release's source. With it on PYTHONPATH, `bluffwatch` is that release."""
    return unpack_release(tmp_path_factory.mktemp("release"))


def record_of(number):
    """Even peers are bluffers, and odd ones honest."""
    peer_id = f"peer-{number}"
    if not number % 2:
        return bluffing(peer_id, CLAIMS)
    pairs = ((claim(peer_id, n, 0.75), resolution(peer_id, n, n % 4 > 0)) for n in range(CLAIMS))
    return [event for pair in pairs for event in pair]


def assert_each_counted_once(peers, numbers):
    assert set(peers) >= {f"peer-{number}" for number in numbers}
    for peer_id, peer in peers.items():
        is_honest = int(peer_id.removeprefix("peer-")) % 2
        expected = (0.75, 0.75, 0) if is_honest else (0.95, 0.25, 1)
        assert (peer["claims"], peer["resolved"]) == (CLAIMS, CLAIMS), peer_id
        found = (peer["mean_confidence"], peer["accuracy"], peer["firing"])
        assert found == pytest.approx(expected), peer_id


def assert_each_raised_once(verdicts, peers):
    """A verdict may be published again after a kill, but only with the same ids."""
    starts = defaultdict(set)
    for each in verdicts:
        starts[each["peer_id"]].add((each["status"], each["alert_id"], each["verdict_id"]))
    expected = {peer_id: 1 for peer_id, peer in peers.items() if peer["firing"]}
    assert {peer_id: len(ids) for peer_id, ids in starts.items()} == expected


def test_a_folder_upgrades_whole_through_two_kills(old, tmp_path):
    acknowledged, numbers = [], count(step=10)

    def load():
        # Ten peers to a request, so that the stored state falls behind the ledger.
        with suppress(httpx.TransportError):
            for first in numbers:
                server.post([event for n in range(first, first + 10) for event in record_of(n)])
                acknowledged.extend(range(first, first + 10))

    with serve(tmp_path, env={"PYTHONPATH": str(old)}) as server, ThreadPoolExecutor(2) as pool:
        server.post([event for n in range(1000, 1010) for event in record_of(n)])
        before = server.get("/v1/alerts")
        senders = [pool.submit(load) for _ in range(2)]
        wait_until(lambda: len(acknowledged) >= 20, pause=0.003)
        server.kill()
        for sender in senders:
            sender.result()
    command = [*DYING, "checkpoint", "serve", "--port", str(free_port()), "--data", server.data]
    died = subprocess.run(command, cwd=ROOT, env=plain_environment(), timeout=120)
    assert died.returncode == -signal.SIGKILL

    with serve(tmp_path) as server:
        server.post([event for n in (0, 1, 2000) for event in record_of(n)])
        peers = {each["peer_id"]: each for each in server.get("/v1/peers")["peers"]}
        assert_each_counted_once(peers, [*acknowledged, 2000])
        verdicts = server.get("/v1/verdicts", limit=1000)["verdicts"]
        assert_each_raised_once(verdicts, peers)
        assert len(verdicts) == len({each["verdict_id"] for each in verdicts})
        assert {each["epoch"] for each in verdicts} == {1, 2}
        standing = [each["alerts"] for each in server.get("/v1/alerts")["peers"]]
        assert all(each["alerts"] in standing for each in before["peers"])
        assert server.http.get(f"/v1/verdicts?cursor={before['cursor']}").status_code == 410
    for command in ("audit", "rebuild", "audit"):
        done = run_cli(command, "--data", server.data, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    refused = run_cli("peers", "--data", server.data, cwd=tmp_path, PYTHONPATH=str(old))
    assert "has format 2, and this release reads 1" in refused.stderr


def test_a_standing_halt_becomes_critical_with_no_new_verdict(old, tmp_path):
    (tmp_path / "policy.toml").write_text("declaration_grace_seconds = 0")
    peer = {"peer_id": "h"}
    declared = {"type": "declaration", **peer, "capabilities": [], "denies": ["bash"]}
    used = {"type": "observation", **peer, "capability": "bash", "critical": True}
    flags = ("--policy", tmp_path / "policy.toml")
    with serve(tmp_path, *flags, env={"PYTHONPATH": str(old)}) as server:
        server.post([declared, used])
        wait_until(lambda: server.get("/v1/peers/h")["alerts"])
        before = server.get("/v1/verdicts")["verdicts"]
    halt = next(each for each in before if each["directive"] == "HALT")
    with serve(tmp_path, *flags) as server:
        server.post([declared, claim("h", 1)])
        now = {each["alert_id"]: each for each in server.get("/v1/peers/h")["alerts"]}
        assert (halt["severity"], now[halt["alert_id"]]["severity"]) == ("warning", "critical")
        assert server.get("/v1/verdicts")["verdicts"] == before


@pytest.mark.services
@pytest.mark.timeout(600)
def test_a_cluster_upgrades_whole_through_three_kills(old, cluster):
    def send(numbers):
        for kind in ("claim", "resolution"):
            events = [each for n in numbers for each in record_of(n) if each["type"] == kind]
            cluster.send(
                f"{kind}s", [events[at : at + CLAIMS] for at in range(0, len(events), CLAIMS)]
            )

    def stored_peers():
        return sum(client.hlen(layout.keys_of(cluster.settings, n).peers) for n in range(2))

    cluster.create_topics(2)
    client = redis.Redis.from_url(cluster.settings.redis)
    cluster.env["PYTHONPATH"] = str(old)
    worker = cluster.worker()
    send(range(20))
    worker.wait_until(lambda: stored_peers() == 20 and len(cluster.read("verdicts")) == 10, "state")
    send(range(20, 60))
    worker.wait_until(lambda: len(cluster.read("verdicts")) > 10, "more verdicts")
    worker.kill()
    send(range(60, 64))
    assert client.hget(layout.keys_of(cluster.settings, 0).state, layout.FORMAT) == b"1"

    cluster.env["PYTHONPATH"] = str(ROOT)
    assert "until a worker upgrades it" in cluster.run("peers", status=1).stderr
    for point in ("migration", "checkpoint"):
        assert cluster.start(point, "worker", program=DYING).wait(240) == -signal.SIGKILL
    cluster.drain()
    peers, verdicts = cluster.peers(), cluster.read("verdicts")
    assert_each_counted_once(peers, range(64))
    assert_each_raised_once(verdicts, peers)
    assert {each["epoch"] for each in verdicts} == {1, 2}
    cluster.run("audit")

    cluster.wipe_redis()
    assert "being upgraded" in cluster.drain().stderr
    assert (cluster.peers(), len(cluster.read("verdicts"))) == (peers, len(verdicts))
    cluster.run("audit")


@pytest.mark.services
def test_a_ledger_whose_state_is_lost_is_folded_again_and_readers_are_put_right(cluster):
    kept = load(RELEASES / "0.1.0" / "ledger.gz")
    cluster.create_topics(2)
    ghost = kept["verdicts"][0] | {"peer_id": "ghost", "seq": 1, "status": "firing"}
    cluster.send("verdicts", [*kept["verdicts"], ghost], partition=0)
    consumer = Consumer(cluster.client_config | {"group.id": cluster.settings.topic("workers")})
    for number, records in enumerate(kept["records"]):
        cluster.send("ledger", records, partition=number)
        published = TopicPartition(cluster.settings.topic("ledger"), number, len(records))
        consumer.commit(offsets=[published], asynchronous=False)
    consumer.close()

    cluster.drain()

    restated = {each["peer_id"]: each for each in cluster.read("verdicts") if "alerts" in each}
    assert (restated["ghost"]["seq"], restated["ghost"]["alerts"]) == (0, [])
    assert "steady" not in restated
    peers = cluster.peers()
    for then in kept["reading"]["peers"]:
        assert peers[then["peer_id"]]["resolved"] == then["resolved"]


def test_the_releases_examples_run_on_todays_library(old, tmp_path):
    """Those that have not changed since are run by tests/examples."""
    (tmp_path / "policy.toml").write_text("declaration_grace_seconds = 0.5")
    with serve(tmp_path, "--policy", tmp_path / "policy.toml") as server:
        for path in sorted((old / "examples").iterdir()):
            today = ROOT / "examples" / path.name
            if not today.exists() or today.read_bytes() != path.read_bytes():
                done = subprocess.run(
                    [sys.executable if path.suffix == ".py" else "bash", path],
                    env=plain_environment() | {"BLUFFWATCH_URL": server.url, "no_proxy": "*"},
                    cwd=tmp_path,
                    capture_output=True,
                    timeout=240,
                )
                assert done.returncode == 0, (path.name, done.stderr)
