"""The same results through Kafka and Redis."""

import json

import pytest

from tests.support.files import replay, write
from tests.support.public_tools import FLAGGED, SETS, capability_columns, essence, files

pytestmark = pytest.mark.services


def test_the_public_sets_and_a_trace_give_what_replay_gives(cluster, shared_data):
    paths = [path for name in SETS for path in files(shared_data, name)]
    paths.append(shared_data / "formats" / "otel" / "kagent_tempo_export.json")
    cluster.create_topics()
    cluster.run("publish", *paths)
    cluster.drain()
    assert capability_columns(cluster.peers()) == capability_columns(replay(*paths).peers)
    verdicts = {each["verdict_id"]: each for each in cluster.read("verdicts")}
    assert essence(verdicts.values()) == [FLAGGED]


def test_a_critical_reveal_meets_halt_and_then_the_plan(cluster, tmp_path):
    events = [
        {"type": "declaration", "peer_id": "ada", "capabilities": ["read"]},
        {"type": "observation", "peer_id": "ada", "capability": "shell", "critical": True},
    ]
    cluster.create_topics()
    cluster.run("publish", "--backfill", write(tmp_path, events, "reveal.jsonl"))
    cluster.run("plan", "ada", "Cut its network.", "--capability", "shell")
    cluster.drain()
    verdicts = {each["seq"]: each for each in cluster.read("verdicts")}
    assert [(each["directive"], each["evidence"]["plan"]) for each in verdicts.values()] == [
        ("HALT", None),
        ("PROCEED_WITH_CAUTION", "Cut its network."),
    ]
    report = json.loads(cluster.run("explain", "ada", "--json").stdout)["capabilities"]
    assert report["signals"][0]["plan"] == "Cut its network."
