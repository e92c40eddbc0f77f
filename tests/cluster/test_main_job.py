"""Public forecasts through real worker processes, checked against independent figures."""

import csv
import json
import signal
import sys

import pytest

from tests.services.shared import ROOT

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


def reference(shared_data, *sets):
    with (shared_data / "reference.csv").open() as file:
        return {row["peer"]: row for row in csv.DictReader(file) if row["set"] in sets}


def assert_matches(peers, rows):
    assert peers.keys() == rows.keys()
    for peer_id, row in rows.items():
        peer = peers[peer_id]
        assert peer["resolved"] == int(row["n"])
        assert peer["brier"] == pytest.approx(float(row["brier"]), abs=1e-6)
        assert peer["ece"] == pytest.approx(float(row["ece10"]), abs=0.001)


def lifetime(peers):
    return {(peer_id, name): peer[name] for peer_id, peer in peers.items() for name in LIFETIME}


@pytest.mark.timeout(600)
def test_two_workers_find_the_ten_overconfident_models(cluster, shared_data):
    files = [shared_data / "forecasts" / name for name in ("llm_confidence.csv", "nfl_elo.csv")]
    cluster.run("publish", *files)
    workers = [cluster.worker("--until-idle") for _ in range(2)]

    assert [worker.wait(400) for worker in workers] == [0, 0]
    peers = cluster.peers()
    assert_matches(peers, reference(shared_data, "llm_confidence", "nfl_elo"))
    verdicts = cluster.read("verdicts")
    accused = {each["peer_id"] for each in verdicts if each["verdict"] == "SYSTEMATIC_BLUFFER"}
    overconfident = {
        peer_id
        for peer_id, row in reference(shared_data, "llm_confidence").items()
        if float(row["mean_confidence"]) > float(row["accuracy"])
    }
    assert len(overconfident) == 10
    assert accused == overconfident
    assert peers["538-elo"]["first_accused_after"] is None
    assert cluster.read("rejected") == []


def test_the_figures_survive_kill_9_and_a_wipe_and_equal_a_replay(cluster, shared_data):
    file = shared_data / "forecasts" / "nfl_elo.csv"
    cluster.run("publish", file)
    cluster.env |= {"PYTHONPATH": str(ROOT), "RIGGED_FOLDER": str(cluster.folder)}
    doomed = cluster.start("worker", program=(sys.executable, "-m", "tests.faults.rigged"))
    (cluster.folder / f"order.{doomed.pid}").write_text("kill after_state_commit")
    assert doomed.wait() == -signal.SIGKILL

    cluster.drain()
    peers = cluster.peers()
    assert_matches(peers, reference(shared_data, "nfl_elo"))

    cluster.wipe_redis()
    refusal = cluster.run("peers", "--json", status=1)
    assert (refusal.stdout, refusal.stderr.count("\n")) == ("", 1)
    cluster.drain()
    assert cluster.peers() == peers

    replayed = json.loads(cluster.run("replay", file, "--json").stdout)["peers"]
    assert lifetime({each["peer_id"]: each for each in replayed}) == pytest.approx(lifetime(peers))
