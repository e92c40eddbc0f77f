"""The `publish` command, on real Kafka and Redis."""

import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bluffwatch.schemas.signing import sign
from tests.support.files import claim, replay, resolution, run, write

pytestmark = pytest.mark.services

LIFETIME = (
    "claims",
    "resolved",
    "mean_confidence",
    "accuracy",
    "brier",
    "ece",
    "mcb",
    "dsc",
    "unc",
)
TABLE = "peer,question,confidence,outcome\n" + "".join(
    f"p{n % 3},q{n},0.{n % 9 + 1},{n % 2}\n" for n in range(300)
)


@pytest.fixture
def publish(cluster):
    cluster.create_topics()
    where = ("--kafka", cluster.settings.kafka, "--prefix", cluster.settings.prefix)
    return lambda *arguments: run("publish", *where, *arguments)


def test_published_files_give_the_figures_of_a_replay(tmp_path, cluster, publish):
    table = write(tmp_path, TABLE + "p0,q,x,1\n")
    events = write(tmp_path, [resolution("c1"), claim("c1")], "events.jsonl")
    dated = "peer,confidence,outcome,claimed_at,resolved_at\n"
    dated += "old,0.9,1,2020-01-01,2020-01-02\nold,0.8,1,2020-01-05,2020-01-02\n"
    history = write(tmp_path, dated, "history.csv")
    first = publish(table, events)
    assert (first.status, publish(table, "--strict").status) == (0, 1)
    assert f"{table}, line 302: invalid" in first.err
    assert publish(history, "--backfill").status == 0
    cluster.drain()
    live, offline = cluster.peers(), replay(table, events, history).peers
    assert live.keys() == offline.keys()
    for peer_id, peer in offline.items():
        assert [live[peer_id][f] for f in LIFETIME] == pytest.approx([peer[f] for f in LIFETIME])
    assert live["old"] == offline["old"]


def test_resolutions_wait_for_the_claims_of_later_files(tmp_path, cluster, publish):
    resolutions = write(tmp_path, [resolution("c2999")], "resolutions.jsonl")
    claims = write(tmp_path, [claim(f"c{n}") for n in range(3000)], "claims.jsonl")
    assert publish(resolutions, claims).status == 0
    (resolved,) = (record.timestamp()[1] for record in cluster.records("resolutions"))
    claimed = [record.timestamp()[1] for record in cluster.records("claims")]
    assert len(claimed) == 3000
    assert max(claimed) <= resolved


def test_an_ambiguous_file_stops_all_and_a_signed_event_keeps_its_bytes(tmp_path, cluster, publish):
    key = Ed25519PrivateKey.from_private_bytes(bytes(32))
    event = sign(claim("c1", at="2026-01-01T01:00:00+01:00", unknown="signed too"), key)
    signed = write(tmp_path, [event], "signed.jsonl")
    percentages = write(tmp_path, "peer,confidence\na,1\na,95\n")
    refused = publish(signed, percentages)
    assert (refused.status, cluster.records("claims")) == (1, [])
    assert "--confidence-scale" in refused.err
    assert publish(signed).status == 0
    (record,) = cluster.records("claims")
    assert (record.key(), record.value()) == (b"ada", json.dumps(event).encode())
