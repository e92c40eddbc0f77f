"""`audit` and `export`, in both runtimes."""

import sqlite3

import pytest
import redis

from bluffwatch.streams.fold.peer import decode_peer, encode_peer
from bluffwatch.streams.intake.ledger import partition_of
from bluffwatch.workers.cluster.redis.inspection import damage_in
from bluffwatch.workers.cluster.redis.layout import keys_of
from tests.support.files import claim, replay, resolution, run, write

FIGURES = ("claims", "resolved", "brier", "ece", "verdict", "undeclared", "first_accused_after")

STORY = [
    {"type": "policy", "policy": {"declaration_grace_seconds": 0}},
    *(event for n in range(40) for event in (claim(str(n), 0.95), resolution(str(n), n % 2 == 0))),
    claim("q", 0.4, "bob", question_id="shared", scope="external"),
    {"type": "resolution", "question_id": "shared", "outcome": True},
    {"type": "declaration", "peer_id": "bob", "capabilities": []},
    {"type": "observation", "peer_id": "bob", "capability": "shell"},
]


def with_one_more_claim(packed):
    peer = decode_peer(packed)
    peer.book.claimed[9] += 1
    return encode_peer(peer)


def figures(peers):
    return {peer_id: [peer[name] for name in FIGURES] for peer_id, peer in peers.items()}


@pytest.fixture
def folder(tmp_path):
    assert (
        run("publish", write(tmp_path, STORY, "story.jsonl"), "--data", tmp_path / "d").status == 0
    )
    return tmp_path / "d"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("SELECT 1", None),
        (
            "UPDATE peers SET state = more(state) WHERE peer_id = 'ada'",
            "peer 'ada', book.claimed[9]: stored 41, but the ledger gives 40",
        ),
        (
            "DELETE FROM peers WHERE peer_id = 'bob'",
            "peer 'bob' is in the ledger, but is not stored",
        ),
        (
            "UPDATE verdicts SET body = CAST(replace(body, 'DISCOUNT', 'PROCEED') AS BLOB)",
            "verdict 1 of peer 'ada', directive: published 'PROCEED', but the ledger gives 'DISC",
        ),
        ("DELETE FROM verdicts", "verdict 1 of peer 'ada' is in the ledger, but was not published"),
    ],
)
def test_the_embedded_audit_names_what_was_altered(folder, change, words):
    with sqlite3.connect(folder / "store.sqlite") as db:
        db.create_function("more", 1, with_one_more_claim)
        db.execute(change)
    db.close()
    done = run("audit", "--data", folder)
    assert done.status == (1 if words else 0), done.err
    assert (words or "The audit passed: 85 ledger entries") in done.err + done.out


@pytest.mark.services
def test_a_run_through_kafka_passes_until_a_figure_or_a_verdict_is_altered(cluster, tmp_path):
    cluster.create_topics(3)
    cluster.run("publish", write(tmp_path, STORY, "story.jsonl"))
    cluster.drain()
    assert "The audit passed" in cluster.run("audit").stdout

    cluster.run("export", tmp_path / "export.jsonl")
    assert figures(replay(tmp_path / "export.jsonl").peers) == figures(cluster.peers())
    assert len((tmp_path / "export.jsonl").read_text().splitlines()) == len(STORY)

    key = keys_of(cluster.settings, partition_of("ada", 3)).peers
    with redis.Redis.from_url(cluster.settings.redis) as client:
        true = client.hget(key, "ada")
        client.hset(key, "ada", with_one_more_claim(true))
        assert "book.claimed[9]: stored 41" in cluster.run("audit", status=1).stderr
        client.hset(key, "ada", true)

    cluster.run("snapshot", tmp_path / "snapshot", "--trim")
    assert "snapshot" in cluster.run("audit", status=1).stderr
    assert "passed" in cluster.run("audit", "--snapshot", tmp_path / "snapshot").stdout

    verdict = next(each for each in cluster.read("verdicts") if each["peer_id"] == "ada")
    cluster.send("verdicts", [{**verdict, "severity": "info"}])
    failed = cluster.run("audit", "--snapshot", tmp_path / "snapshot", status=1)
    assert f"verdict {verdict['seq']} of peer 'ada' does not match" in failed.stderr


@pytest.mark.services
@pytest.mark.parametrize(
    ("change", "words"),
    [({"severity": "info"}, "severity: published 'info'"), ({"seq": 99}, "does not give it")],
)
def test_an_altered_or_forged_verdict_on_the_topic_is_named(cluster, tmp_path, change, words):
    cluster.create_topics(1)
    cluster.run("publish", write(tmp_path, STORY, "story.jsonl"))
    cluster.drain()
    verdict = next(each for each in cluster.read("verdicts") if each["peer_id"] == "ada")
    cluster.send("verdicts", [verdict | change])
    assert words in cluster.run("audit", status=1).stderr


def test_an_export_loads_elsewhere_with_the_same_result(folder, tmp_path):
    path = tmp_path / "export.jsonl"
    assert run("export", path, "--data", folder).status == 0
    assert run("publish", "--backfill", path, "--data", tmp_path / "copy").status == 0
    original, copy = (
        run("peers", "--json", "--data", each).peers for each in (folder, tmp_path / "copy")
    )
    assert copy == replay(path).peers
    assert (copy["ada"], copy["bob"]["undeclared"]) == (original["ada"], ["shell"])


@pytest.mark.services
def test_a_cluster_rebuilds_a_damaged_peer_by_itself_or_when_asked(cluster, tmp_path):
    cluster.create_topics(1)
    cluster.run("publish", write(tmp_path, STORY, "story.jsonl"))
    cluster.drain()
    verdicts = cluster.read("verdicts")
    with redis.Redis.from_url(cluster.settings.redis) as client:
        for peer_id in ("ada", "bob"):
            client.hset(keys_of(cluster.settings, 0).peers, peer_id, b"\xc1")
            [(found, _)] = damage_in(cluster.settings)
            assert f"peer {peer_id!r} is damaged" in found
            if peer_id == "ada":
                cluster.send("claims", [claim("next")])
            else:
                cluster.run("rebuild")
            assert "being rebuilt from the ledger" in cluster.drain().stderr
    assert (cluster.peers()["ada"]["claims"], cluster.read("verdicts")) == (41, verdicts)
    cluster.run("audit")
