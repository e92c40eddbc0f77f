import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest

import bluffwatch
from tests.services.process import free_port, wait_until
from tests.support.server import create_token, run_cli, serve


def peer(server, peer_id="ann"):
    return server.get("/v1/peer", peer_id=peer_id)


def test_importing_it_loads_no_server_library():
    code = "import sys, bluffwatch; bluffwatch.Client, bluffwatch.Subscriber; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "httpx" in loaded
    assert not {"faust", "redis", "starlette", "uvicorn", "aiohttp", "aiokafka"} & set(loaded)


def test_every_call_reaches_the_record(server):
    with bluffwatch.Client(server.url, peer_id="ann") as ann, bluffwatch.Client(server.url) as boss:
        first = ann.claim(numpy.float32(0.75), "It holds.", scope="external", domain="law")
        ann.add_evidence(first, bluffwatch.Evidence(searched=["web"], sample_size=1, excluded=[]))
        own = ann.claim(0.5, question_id="q")
        ann.resolve("ann", own, True)
        ann.declare({"search"}, denies=["shell"])
        ann.observe("search", success=True, context="task")
        assert ann.flush()
        boss.resolve("ann", first, numpy.True_)
        assert boss.flush()
        assert (peer(server)["resolved"], peer(server)["coverage"]["self_resolved"]) == (1, 1)
        boss.resolve_question("q", False)
        assert boss.flush()
        assessment = boss.assess("ann", 0.9, critical=True)
    report = peer(server)
    assert (report["claims"], report["accuracy"], report["evidence"]["upgraded"]) == (2, 0.5, 1)
    assert report["capability_verdict"] == "ENVELOPE_BOUNDED"
    assert (assessment.verdict, assessment.confidence) == ("UNCALIBRATED_PEER", 0.9)
    assert ann.stats == bluffwatch.Stats(delivered=6)


async def test_the_async_client(server):
    async with bluffwatch.AsyncClient(server.url, peer_id="ann", resolver_id="judge") as client:
        client.resolve("ann", client.claim(0.8), True)
        assert await client.flush()
        assert (await client.assess("ann", 0.8)).tested == 1


def test_bad_events_are_reported_and_never_raise(server):
    problems = []
    with bluffwatch.Client(server.url, peer_id="ann", on_problem=problems.append) as client:
        client.claim(0.5, claim_id="good")
        for confidence in (95, float("nan"), numpy.float32("nan"), "high", object()):
            client.claim(confidence)
        client.claim(0.5, "\ud800")
        client.declare("one name")
        client.resolve("ann", "good", float("nan"))
        client.claim(0.5, evidence={"searched": ["x" * 8000] * 9})
        client.claim(0.9, claim_id="good")
    assert sorted(each.cause for each in problems) == ["conflict", *["invalid"] * 8, "too_large"]
    assert client.stats == bluffwatch.Stats(delivered=1, rejected=10)
    assert (peer(server)["claims"], peer(server)["open"]) == (1, 1)


def test_a_failing_callback_does_not_stop_the_client(server):
    with bluffwatch.Client(server.url, peer_id="ann", on_problem=lambda _: 1 / 0) as client:
        client.claim(2)
        client.claim(object())
        client.claim(0.5)
    assert peer(server)["claims"] == 1


def test_nothing_is_lost_or_doubled_across_server_crashes(server):
    def work(client):
        for _ in range(1500):
            client.resolve("ann", client.claim(0.5), True)
            client.observe("search")

    client = bluffwatch.Client(server.url, peer_id="ann", resolver_id="judge")
    with ThreadPoolExecutor(2) as pool:
        for _ in range(2):
            pool.submit(work, client)
            sent = client.stats.delivered
            wait_until(lambda sent=sent: client.stats.delivered > sent, "a delivery")
            server.restart()
    assert client.close(120)
    report = peer(server)
    assert (report["claims"], report["resolved"]) == (3000, 3000)
    assert client.stats == bluffwatch.Stats(delivered=9000)


def test_the_buffer_is_bounded_and_what_is_dropped_is_reported():
    problems = []
    url = f"http://127.0.0.1:{free_port()}"
    options = {"spool": "off", "max_buffer_bytes": 2000, "on_problem": problems.append}
    client = bluffwatch.Client(url, peer_id="a", **options)
    for _ in range(100):
        client.claim(0.5)
    kept = client.stats.waiting
    assert 0 < kept < 20
    with pytest.raises(bluffwatch.Unavailable, match="cannot reach"):
        client.assess("a", 0.5)
    assert not client.close(0.1)
    client.claim(0.5)
    causes = ["buffer_full"] * (100 - kept) + ["undelivered"] * kept + ["closed"]
    assert [each.cause for each in problems] == causes


def test_it_flushes_at_exit_and_after_a_fork(server):
    code = """if True:
        import os, bluffwatch
        client = bluffwatch.Client(peer_id="ann")
        client.claim(0.5)
        client.flush()
        child = os.fork()
        client.claim(0.5)
        if child:
            os.wait()
    """
    url = server.url.replace("127.0.0.1", "localhost")
    subprocess.run(
        [sys.executable, "-c", code], env={**os.environ, "BLUFFWATCH_URL": url}, check=True
    )
    assert peer(server)["claims"] == 3


def test_a_decorated_tool_is_observed_and_behaves_as_before(server):
    client = bluffwatch.Client(server.url, peer_id="ann")
    client.declare([])

    @client.observe
    def divide(a, b):
        return a / b

    @client.observe_tool("fetch")
    async def download():
        return "page"

    @client.observe
    def broken():
        yield 1
        raise KeyError

    with bluffwatch.context("task-1"):
        assert (divide(6, b=3), asyncio.run(download()), divide.__name__) == (2, "page", "divide")
    with pytest.raises(KeyError):
        list(broken())
    client.close()
    server.post({"type": "policy", "policy": {"declaration_grace_seconds": 0}})
    report = server.wait_for_peer("ann", lambda peer: peer["undeclared"])
    assert report["undeclared"] == ["divide", "fetch"]
    assert "task-1" in str(report["capabilities"])
    assert "broken" in str(report["capabilities"])


def test_a_token_binds_and_a_rejection_fails_one_flush(tmp_path):
    token, reader = create_token(tmp_path, "agent", "ann"), create_token(tmp_path, "reader")
    problems = []
    with serve(tmp_path, token=reader) as server:
        with bluffwatch.Client(server.url, token=token, on_problem=problems.append) as client:
            client.claim(0.5, peer_id="ann")
            client.claim(0.5, peer_id="bob")
            assert (client.flush(), client.flush()) == (False, True)
        assert [each["peer_id"] for each in server.get("/v1/peers")["peers"]] == ["ann"]
    assert [each.cause for each in problems] == ["unauthorised"]


def test_a_mistyped_field_is_warned_of_once_and_the_claim_counts(server, caplog):
    with bluffwatch.Client(server.url, peer_id="ann") as client:
        for _ in range(2):
            client.claim(0.9, domian="law", version=2, link="https://example.com/run/1")
        client.observe("search", sucess=True)
    assert [each.getMessage() for each in caplog.records] == [
        "'domian' is no field of claims, and is ignored; did you mean 'domain'?",
        "'sucess' is no field of observations, and is ignored; did you mean 'success'?",
    ]
    assert peer(server)["claims"] == 2


def test_resolving_its_own_claims_is_warned_of_once(server, caplog):
    with bluffwatch.Client(server.url, peer_id="vain") as client:
        client.resolve("other", "c", True)
        for _ in range(2):
            client.resolve("vain", client.claim(0.9), True)
    (warning,) = caplog.records
    assert warning.getMessage().startswith("'vain' resolves its own claims")


def test_it_signs_with_a_key_from_the_cli(server, tmp_path):
    for command in (["generate", "ann.key"], ["add", "ann", "ann.key.pub", "--data", server.data]):
        assert run_cli("key", *command, cwd=tmp_path).returncode == 0
    assert (tmp_path / "ann.key").stat().st_mode & 0o077 == 0
    problems = []
    for key in (tmp_path / "ann.key", None):
        options = {"peer_id": "ann", "signing_key": key, "on_problem": problems.append}
        with bluffwatch.Client(server.url, **options) as client:
            client.claim(1.0, "é")
    assert ([each.cause for each in problems], peer(server)["claims"]) == (["unauthorised"], 1)


@pytest.mark.parametrize(
    "settings", [{"url": "ftp://localhost"}, {"kafak": "a:1"}, {"kafka": "a b"}]
)
def test_a_setting_that_cannot_work_is_refused_at_once(settings):
    with pytest.raises(bluffwatch.BadSetting):
        bluffwatch.Client(**settings)
