"""Alerts, the turns of a peer's life, policy changes and backfill."""

import pytest

from tests.support.timeline import DAY, Timeline

BLUFF = [False, True, False] * 15


@pytest.fixture
def line():
    line = Timeline()
    line.play("bob", 0.95, BLUFF)
    assert line.peer("bob").verdict == "SYSTEMATIC_BLUFFER"
    return line


def test_a_bluffer_is_one_alert_that_outlasts_time_and_restarts(line):
    line.wait(400 * DAY)
    line.restart()
    assert {(each.alert_id, each.status) for each in line.verdicts} == {
        (line.verdicts[0].alert_id, "firing")
    }
    assessment = line.claim("bob", "next", 0.9)
    assert (assessment.verdict, assessment.directive) == ("SYSTEMATIC_BLUFFER", "DISCOUNT")
    assert assessment.effective_confidence == pytest.approx(0.27)


@pytest.mark.parametrize("action", ["pardon", "new_version"])
def test_a_fresh_start_ends_the_alert_on_the_record_and_keeps_the_history(line, action):
    line.send({"type": "stake_grant", "peer_id": "bob", "grant_id": "g", "amount": 5})
    event = {"type": action, "peer_id": "bob", "reason": "retrained", "event_id": "once"}
    line.send(event)
    end, bob = line.verdicts[-1], line.peer("bob")
    assert (end.status, end.firing, end.alert_id) == ("resolved", 0, line.verdicts[0].alert_id)
    assert end.evidence["operator"]["reason"] == "retrained"
    assert (bob.verdict, bob.resolved, bob.stakes.available) == ("UNCALIBRATED_PEER", 45, 5)
    assert [turn.action for turn in bob.turns] == ["stake_grant", action]
    line.play("bob", 0.95, BLUFF * 2)
    line.send(event)
    assert line.peer("bob").verdict == "SYSTEMATIC_BLUFFER"


def test_retirement_resolves_alerts_and_launders_nothing(line):
    line.send({"type": "retire", "peer_id": "bob"})
    assert (line.verdicts[-1].status, line.peer("bob").retired) == ("resolved", True)
    line.wait(DAY)
    assert line.claim("bob", "back", 0.95).verdict == "SYSTEMATIC_BLUFFER"
    assert (line.verdicts[-1].status, line.peer("bob").retired) == ("firing", False)


def test_a_mistyped_peer_is_not_created_by_a_pardon(line):
    line.send({"type": "pardon", "peer_id": "bobb"})
    assert (line.causes, len(line.fleet.peers())) == (["unknown_peer"], 1)


def test_a_policy_takes_effect_in_ledger_order_and_an_initial_one_only_first(line):
    line.send({"type": "policy", "policy": {"bluffer_factor": 0.1}, "initial": True})
    line.send({"type": "policy", "policy": {"bluffer_factor": 0.2}, "initial": True})
    assessment = line.claim("bob", "next", 1)
    assert assessment.effective_confidence == 0.1
    assert assessment.policy_version == line.fleet.policy().version != "default"
    line.send({"type": "policy", "policy": {"bluffer_facter": 0.2}})
    assert "bluffer_facter" in line.rejected[0].message


def history(line, peer_id, outcomes, days_ago, confidence=0.95):
    events = []
    for n, outcome in enumerate(outcomes):
        address = {"peer_id": peer_id, "claim_id": f"{days_ago}-{n}"}
        at = line.time((n - days_ago) * DAY)
        events.append({"type": "claim", **address, "confidence": confidence, "at": at})
        events.append({"type": "resolution", **address, "outcome": outcome})
    return events


def backfill(events, name="b", last=True):
    return {"type": "backfill", "backfill_id": name, "events": events, "last": last}


def test_a_backfill_tells_only_its_final_state_and_counts_once():
    line = Timeline(partitions=2)
    pardon = {"type": "pardon", "peer_id": "ann"}
    line.send(backfill([*history(line, "ann", BLUFF, 900), pardon], last=False))
    line.send(backfill(history(line, "bob", BLUFF, 900), last=False))
    line.wait(5)
    assert line.verdicts == []
    line.send(backfill([]))
    assert [(each.peer_id, each.status) for each in line.verdicts] == [("bob", "firing")]
    line.wait(DAY)
    line.send(backfill(history(line, "bob", BLUFF, 900), "again"))
    assert (line.peer("bob").resolved, len(line.verdicts)) == (45, 1)


def test_a_backfill_that_goes_silent_is_ended():
    line = Timeline()
    line.send(backfill(history(line, "bob", BLUFF, 100), last=False))
    line.wait(599)
    assert line.verdicts == []
    line.wait(1)
    assert [each.verdict for each in line.verdicts] == ["SYSTEMATIC_BLUFFER"]


def test_a_backfill_overrides_nothing_newer(line):
    line.send({"type": "policy", "policy": {"min_sample_size": 7}})
    line.send({"type": "declaration", "peer_id": "bob", "capabilities": ["new"]})
    old = [
        {"type": "policy", "policy": {"min_sample_size": 99}, "at": line.time(-DAY)},
        {"type": "pardon", "peer_id": "bob"},
        {"type": "declaration", "peer_id": "bob", "capabilities": ["old"]},
    ]
    line.send(backfill(old), {"type": "observation", "peer_id": "bob", "capability": "new"})
    line.wait(60)
    bob = line.peer("bob")
    assert line.fleet.policy().policy.min_sample_size == 7
    assert (bob.verdict, bob.undeclared) == ("SYSTEMATIC_BLUFFER", [])


def test_a_backfill_cannot_move_a_clock_forward():
    line = Timeline()
    line.claim("ann", "open", 0.5)
    line.send(backfill(history(line, "ann", [True], -4000)))
    assert line.peer("ann").coverage.expired == 0
