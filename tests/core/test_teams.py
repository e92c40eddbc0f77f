"""Teams in the fold: who belongs where, each team's own settings, and its counts."""

import random
from fnmatch import fnmatchcase

import msgspec
import pytest

from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams.fold.partition.listing import BY_ID, IN_TEAM, team_counts
from tests.support.timeline import Timeline

TEAMS = {"search": {"peers": ["search-*"]}, "law": {"peers": ["law-*", "search-law"]}}


def policy_of(teams, **settings):
    return msgspec.convert({"teams": teams, **settings}, Policy)


def test_the_most_exact_pattern_wins_in_any_order():
    teams = {**TEAMS, "rest": {"peers": ["*"]}, "odd": {"peers": ["a?[b]*"]}}
    peers = ["search-1", "search-law", "law-1", "Search-1", "a?[b]c", "axb"]
    for order in (teams, dict(reversed(teams.items()))):
        found = [policy_of(order).team_of(each) for each in peers]
        assert found == ["search", "law", "law", "rest", "odd", "rest"]
    assert policy_of(TEAMS).team_of("other") is None


def test_a_peer_always_matches_its_team():
    rng = random.Random(1)

    def text(letters):
        return "".join(rng.choices(letters, k=rng.randint(1, 5)))

    for _ in range(200):
        patterns = {text("ab*") for _ in range(4)}
        policy = policy_of({each: {"peers": [each]} for each in patterns})
        peer = text("ab")
        matching = [each for each in patterns if fnmatchcase(peer, each)]
        assert policy.team_of(peer) in (matching or [None])


def test_two_teams_cannot_share_a_pattern():
    with pytest.raises(msgspec.ValidationError, match="'a' and 'b' both have 'x-\\*'"):
        policy_of({"a": {"peers": ["x-*"]}, "b": {"peers": ["x-*"]}})


def test_one_teams_settings_never_reach_another():
    policy = policy_of({**TEAMS, "wide": {"peers": ["w"], "tolerance": 0.3}}, tolerance=0.1)
    wide = policy.for_peer("w")
    assert [wide.for_peer(each).tolerance for each in ("w", "law-1", "x")] == [0.3, 0.1, 0.1]
    assert policy_version(wide) == policy_version(policy)


@pytest.mark.parametrize("restarting", [False, True])
def test_a_team_is_tested_under_its_own_tolerance(restarting):
    teams = {"lenient": {"peers": ["l-*"], "tolerance": 0.35}, "plain": {"peers": ["p-*"]}}
    line = Timeline(teams=teams, restarting=restarting)
    for turn in range(200):
        for peer in ("l-1", "p-1", "nobody"):
            line.play(peer, 0.9, [turn % 5 < 3])
    assert {(each.peer_id, each.team) for each in line.verdicts} == {
        ("p-1", "plain"),
        ("nobody", None),
    }
    assert [line.peer(each).calibration.tolerance for each in ("l-1", "p-1")] == [0.35, 0.05]
    assert line.fleet.policy().policy.tolerance == 0.05


def test_a_team_has_its_own_error_target():
    line = Timeline(teams={"strict": {"peers": ["s"], "target_error_rate": 0}})
    for peer in ("s", "other"):
        line.play(peer, 0.99, [True] * 400)
    decisions = [line.claim(peer, "next", 0.99).decision for peer in ("s", "other")]
    assert decisions == ["escalate", "approve"]


def test_a_peer_that_moves_takes_its_alert_and_its_counts_along():
    line = Timeline(teams=TEAMS)
    line.play("search-1", 0.95, [False] * 40)
    line.play("law-1", 0.5, [True])
    first = line.verdicts[-1]
    moved = {"search": {"peers": ["search-2"]}, "law": {"peers": ["law-*", "search-1"]}}
    line.send({"type": "policy", "policy": {"teams": moved}, "actor": "ana"})
    last = line.verdicts[-1]
    assert (first.team, last.team, last.alert_id) == ("search", "law", first.alert_id)
    assert (last.status, last.evidence["operator"]["actor"]) == ("firing", "ana")
    assert line.peer("search-1").team == "law"
    fold = line.folds[0]
    counts = team_counts(fold.header.counts)
    assert (list(counts), counts["law"]["peers"], counts["law"]["alerting"]) == (["law"], 2, 1)
    assert list(IN_TEAM[BY_ID].entries(fold.cells)) == [("law", "law-1"), ("law", "search-1")]


def test_a_policy_that_leaves_teams_out_keeps_them():
    line = Timeline(teams=TEAMS)
    line.send({"type": "policy", "policy": {"tolerance": 0.1}, "left_out": ["teams"]})
    assert line.fleet.policy().policy.team_of("law-1") == "law"
