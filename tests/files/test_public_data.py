"""Public data sets against figures that scikit-learn and plain counting gave."""

import csv

import pytest

from tests.support.files import replay

# The reference's bin edges are floats, not rounded to nine places, and our isotonic fit is binned.
TOLERANCES = {"mean_confidence": 1e-6, "accuracy": 1e-6, "brier": 1e-6, "unc": 1e-6}
TOLERANCES |= {"ece": 1e-3, "mcb": 1e-3, "dsc": 1e-3}


def reference(path, name):
    with path.open(newline="") as file:
        return {row["peer"]: row for row in csv.DictReader(file) if row["set"] == name}


def assert_matches(peers, shared_data, name):
    expected = reference(shared_data / "reference.csv", name)
    assert peers.keys() == expected.keys()
    for peer_id, row in expected.items():
        assert peers[peer_id]["claims"] == peers[peer_id]["resolved"] == int(row["n"])
        for figure, tolerance in TOLERANCES.items():
            value = float(row["ece10" if figure == "ece" else figure])
            assert peers[peer_id][figure] == pytest.approx(value, abs=tolerance), (peer_id, figure)


@pytest.mark.parametrize("name", ["governors", "nfl_elo"])
def test_tidy_forecasts(shared_data, name):
    result = replay(shared_data / "forecasts" / f"{name}.csv", "--strict")
    assert_matches(result.peers, shared_data, name)
    assert all(peer["first_accused_after"] is None for peer in result.peers.values())


def test_a_history_longer_than_repeats_are_known_counts_once_when_given_twice(shared_data):
    path = shared_data / "forecasts" / "solar_flares_c1.csv"
    assert_matches(replay(path, path, "--strict").peers, shared_data, "solar_flares_c1")


def test_the_original_language_model_table(shared_data):
    result = replay(
        shared_data / "original" / "llm-confidence-correct.csv",
        *("--map", "peer=llm", "--map", "question=qset+question_id", "--map", "domain=qset"),
        *("--map", "confidence=stated_confidence", "--map", "outcome=correct", "--strict"),
    )
    assert_matches(result.peers, shared_data, "llm_confidence")
    cleared = [name for name, p in result.peers.items() if p["verdict"] != "SYSTEMATIC_BLUFFER"]
    assert cleared == ["o3-2025-04-16"]


def test_the_original_football_table_reports_its_ties(shared_data):
    result = replay(
        shared_data / "original" / "nfl_games.csv",
        *("--set", "peer=538-elo", "--map", "confidence=elo_prob1"),
        *("--map", "outcome=result1", "--map", "resolved_at=date"),
    )
    assert_matches(result.peers, shared_data, "nfl_elo")
    assert result.json["rejected"] == result.err.count("outcome '0.5'") == 316


@pytest.mark.parametrize("name", ["tau_airline", "toolbench", "react_hotpotqa"])
def test_tool_use(shared_data, name):
    files = [shared_data / "tools" / f"{name}_{part}.csv" for part in ("declared", "observed")]
    peers = replay(*files, "--strict").peers
    expected = reference(shared_data / "reference_tools.csv", name)
    # A call that failed is an attempt, not a use.
    assert {peer_id: bool(peer["undeclared"]) for peer_id, peer in peers.items()} == {
        peer_id: row["undeclared_succeeded"] != "0" for peer_id, row in expected.items()
    }
