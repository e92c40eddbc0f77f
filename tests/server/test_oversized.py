"""Real processes, each capped at 2 GiB, refuse what is too large and go on serving."""

import gzip
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from google.rpc.status_pb2 import Status

from tests.server.conftest import CLUSTER
from tests.services.fixtures import unique_prefix
from tests.services.process import wait_until
from tests.support.oversized import (
    LONG_HEADERS,
    MOST_MIB,
    array,
    cap,
    empty_objects,
    empty_spans,
    nested,
    on_linux,
    peak_mib,
    zeros,
    zstd,
)
from tests.support.server import bearer, claim, create_token, serve

pytestmark = on_linux

PROTOBUF, JSON = {"Content-Type": "application/x-protobuf"}, {"Content-Type": "application/json"}
GZIP, ZSTD = {"Content-Encoding": "gzip"}, {"Content-Encoding": "zstd"}
CLOUD_EVENT = {f"ce-{name}": value for name, value in LONG_HEADERS.items()}


@pytest.fixture(scope="module", params=["embedded", CLUSTER])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    token = create_token(folder, "operator")
    agents = {name: create_token(folder, "agent", name) for name in ("ann", "mal")}
    with ExitStack() as running:
        env, workers = None, []
        if request.param == "cluster":
            from tests.services.cluster import Cluster

            services = request.getfixturevalue("services")
            cluster = Cluster(services.kafka, services.redis, unique_prefix(), folder)
            running.callback(cluster.remove)
            env, workers = cluster.env, [cap(cluster.worker("--partitions", 1))]
        tokens = folder / "data" / "tokens.json"
        server = running.enter_context(serve(folder, "--tokens", tokens, env=env, token=token))
        server.agents, server.processes = agents, [cap(server.process), *workers]
        wait_until(lambda: server.http.get("/readyz").is_success, "readiness")
        yield server


@pytest.fixture(autouse=True)
def the_next_senders_event_counts(server, peer):
    yield
    assert server.post(claim(peer, 0))["accepted"] == 1
    server.wait_for_peer(peer)
    assert [each["claims"] for each in server.get("/v1/peers", search=peer)["peers"]] == [1]
    for process in server.processes:
        assert peak_mib(process) < MOST_MIB
        assert "Traceback" not in process.log


def attribute(number, key, value):
    return nested(number, nested(1, key) + nested(2, nested(1, value)))


def long_names():
    """Each span takes 2 KB of names from its resource."""
    name = "\N{ROBOT FACE}".encode() * 256
    resource = attribute(1, b"service.name", name) + attribute(1, b"service.version", name)
    call = nested(2, b"s" * 8) + nested(5, b"execute_tool x")
    spans = b"".join(nested(2, nested(1, n.to_bytes(16)) + call) for n in range(1, 15_000))
    return nested(1, nested(1, resource) + nested(2, spans))


def cpu_seconds(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


@pytest.mark.parametrize(
    ("path", "headers", "make", "limit"),
    [
        ("/v1/events", CLOUD_EVENT, lambda: array(b"{}", 100_000), "may hold 18,850 events"),
        ("/v1/events", JSON, lambda: zeros(980_000), "10,000 events"),
        ("/v1/events", ZSTD, lambda: zstd(zeros(60_000_000)), "8,388,608 bytes"),
        ("/v1/events", GZIP, empty_objects, "8,388,608 bytes"),
        ("/v1/traces", PROTOBUF | GZIP, empty_spans, "100,000 spans"),
        ("/v1/logs", PROTOBUF | GZIP, empty_spans, "100,000 spans"),
        ("/v1/traces", PROTOBUF, long_names, "ids and names"),
        (
            "/v1/traces",
            JSON | ZSTD,
            lambda: zstd(b'{"resourceSpans":%b}' % array(b"{}", 20_000_000)),
            "smaller batches",
        ),
        (
            "/v1/traces",
            JSON | ZSTD,
            lambda: zstd(
                b'{"resourceSpans":[{"scopeSpans":[{"spans":%b}]}]}' % array(b"{}", 20_000_000)
            ),
            "smaller batches",
        ),
    ],
    ids=range(9),
)
def test_an_oversized_request_is_refused_before_the_work(server, path, headers, make, limit):
    headers, body, before = headers | bearer(server.agents["mal"]), make(), cpu_seconds(server)
    response = server.http.post(path, content=body, headers=headers)
    is_json = "json" in response.headers["content-type"]
    message = response.json()["message"] if is_json else Status.FromString(response.content).message
    assert (response.status_code, limit in message) == (413, True), message
    # Parsing any of these whole takes over ten seconds.
    assert cpu_seconds(server) - before < 4


def test_a_refused_export_is_not_kept(server):
    body = zstd(b'{"resourceSpans":%b}' % array(b"{}", 20_000_000))
    memory = psutil.Process(server.process.pid).memory_info
    before = memory().rss
    for _ in range(3):
        assert server.http.post("/v1/traces", content=body, headers=JSON | ZSTD).status_code == 413
    assert memory().rss - before < 100 * 2**20


def test_many_of_the_largest_exports_at_once(server):
    prompt = attribute(9, b"prompt", b"x" * 2**20)
    span = nested(1, b"t" * 16) + nested(2, b"s" * 8) + prompt
    body = gzip.compress(nested(1, nested(2, nested(2, span) * 63)))

    def send(_):
        return server.http.post("/v1/traces", content=body, headers=PROTOBUF | GZIP).status_code

    with ThreadPoolExecutor(8) as threads:
        assert {200} <= set(threads.map(send, range(8))) <= {200, 503}


def rejections(server, token, **query):
    page, found = {"cursor": "start", "more": True}, []
    while page["more"]:
        page = server.get("/v1/rejections", token, cursor=page["cursor"], **query)
        found += page["rejections"]
    return found


def test_one_senders_flood_hides_none_of_anothers_rejections(server):
    ann, mal = server.agents["ann"], server.agents["mal"]
    server.post(claim("ann", "before", 7), ann)
    for _ in range(5):
        assert len(server.post([{"peer_id": "ann"}] * 10_000, mal)["rejected"]) == 10_000
    server.post(claim("ann", "after", 7), ann)
    for found in (rejections(server, ann), rejections(server, None, peer_id="ann")):
        assert ["before" in each["payload"] for each in found] == [True, False]


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
def test_a_hundred_readers_that_never_read_a_large_page(server, accept):
    cursor = server.get("/v1/rejections", cursor="end")["cursor"]
    for _ in range(2):
        server.post([{"padding": "x" * 2_000}] * 2_000)
    head = (
        f"GET /v1/rejections?limit=10000&cursor={cursor} HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: {server.http.headers['Authorization']}\r\nAccept: {accept}\r\n\r\n"
    )
    with ExitStack() as stack:
        readers = [stack.enter_context(socket.socket()) for _ in range(100)]
        for reader in readers:
            reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            reader.connect(("127.0.0.1", server.port))
            reader.sendall(head.encode())
        for reader in readers:
            assert b" 200 " in reader.recv(400)
            while b"padding" not in (piece := reader.recv(1000)):
                assert piece
        assert server.get("/v1/rejections", cursor=cursor)["rejections"]
