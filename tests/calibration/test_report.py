"""What a peer's report keeps and counts. `tests/dashboard/test_peer_page.py` has how it reads."""

from itertools import chain

import pytest
from msgspec import json

from bluffwatch.streams.calibration.detector.trail import MARKS_KEPT
from tests.support.cases import claims, in_turn
from tests.support.timeline import Timeline


def send(line, *stretches):
    line.send(*({**event, "peer_id": "ann"} for event in chain(*chain(*stretches))))


def stored(line):
    line.store()
    (state,) = line.state.stored
    return b"".join([*state.cells.values(), *state.peers.values()])


@pytest.mark.parametrize("restarting", [False, True])
def test_a_finding_counts_the_claims_that_were_passed_over(restarting):
    line = Timeline(restarting=restarting)
    tax = claims(150, 0.9, 0.4, "tax", domain="tax")
    send(line, claims(100, 0.9, 0.9, "geo", domain="geo"), tax)

    def check():
        (found,) = (d for d in line.peer("ann").calibration.diagnoses if d.domain == "tax")
        outcomes = [ruling["outcome"] for _, ruling in tax[found.first_tested - 101 :]]
        assert (found.count, found.accuracy) == (len(outcomes), sum(outcomes) / len(outcomes))
        assert found.passed_over > 20 and found.gap_low <= found.gap <= found.gap_high

    check()
    ruling = tax[40][1]
    ruling |= {"outcome": not ruling["outcome"], "revision": 2}
    send(line, [[ruling]])
    line.wait(5)
    check()


def test_words_are_kept_only_for_claims_that_could_be_at_fault_and_go_with_the_peer():
    line = Timeline()
    send(line, in_turn(claims(40, 0.9, [True], "right"), claims(40, 0.9, [False], "wrong")))
    send(line, claims(1, 0.9, [False], "long", statement="x" * 1000, link="y" * 600))
    assert b"Words of wrong7" in stored(line) and b"Words of right" not in stored(line)
    newest = line.peer("ann").overview.exhibits.claims[0]
    assert (newest.statement, newest.link) == ("x" * 239 + "…", None)
    line.send({"type": "forget", "peer_id": "ann"})
    assert b"Words of" not in stored(line) and b"ci.test" not in stored(line)


def test_words_are_neither_kept_nor_shown_once_the_policy_forbids_it():
    line = Timeline()
    send(line, claims(40, 0.9, 0.4, "before"))
    assert b"Words of before" in json.encode(line.peer("ann"))
    line.send({"type": "policy", "policy": {"store_statements": False}})
    send(line, claims(3, 0.9, [False], "after"))
    assert b"Words of after" not in stored(line) and b"ci.test/after" not in stored(line)
    shown = line.peer("ann").overview.exhibits.claims
    assert {each.claim_id[:5] for each in shown} == {"befor", "after"}
    assert {(each.statement, each.link) for each in shown} == {(None, None)}


def test_the_trail_of_evidence_is_bounded():
    line = Timeline()
    send(line, claims(16_000, 0.9, 0.9))
    evidence = line.peer("ann").calibration.evidence
    assert MARKS_KEPT <= len(evidence) < MARKS_KEPT + 13
    assert (evidence[0].tested, evidence[-1].tested) == (1, 16_000)


def test_a_newcomer_is_told_how_many_outcomes_its_first_approval_takes():
    line = Timeline()
    send(line, claims(4, 0.9, [True]))
    assert line.peer("ann").overview.escalations == [
        "Nothing is approved until it has 30 claims with a trusted outcome. It has 4."
    ]


def test_whether_words_are_shown_does_not_give_away_a_draw():
    line = Timeline(spot_check_rate=0.5, judges={"judge": 0.1})
    passed = claims(10, 0.9, [True], resolver_id="judge")
    send(line, passed, [[ruling | {"outcome": False, "revision": 2}] for _, ruling in passed])
    shown = line.peer("ann").overview.exhibits.claims
    assert [bool(each.statement) for each in shown] == [True] * 10


def test_a_retracted_accusation_is_not_called_none():
    line, wrong = Timeline(), claims(100, 0.9, 0.4, "tax")
    send(line, wrong)
    send(line, [[ruling | {"outcome": True, "revision": 2}] for _, ruling in wrong])
    line.wait(5)
    report = line.peer("ann").calibration
    assert [each.release for each in report.spells] == ["retracted"]
    assert report.tested_note == "accused only on outcomes that were corrected"
