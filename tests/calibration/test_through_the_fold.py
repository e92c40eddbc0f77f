"""The traps and evasions, through intake and the fold."""

from random import Random

import numpy as np
import pytest

from benchmarks.detector import traps
from bluffwatch.workers.console.explain.calibration import show
from tests.support.timeline import Timeline


def outcomes(count, chance, seed=0):
    random = Random(seed)
    return [random.random() < chance for _ in range(count)]


def statuses(line):
    return [(each.status, each.verdict) for each in line.verdicts]


def test_a_bluff_behind_honest_claims_on_the_same_question_is_caught():
    rng = np.random.default_rng(32)
    assert np.median([traps.questions_to_catch_padding(rng) for _ in range(15)]) < 55


def test_one_bluffer_is_one_alert_however_many_slices_show_it():
    line = Timeline()
    for number, outcome in enumerate(outcomes(600, 0.6)):
        line.play("bob", 0.95, [outcome], domain=f"d{number % 5}", critical=number % 4 == 0)
    assert statuses(line) == [("firing", "SYSTEMATIC_BLUFFER")]
    assert len(line.peer("bob").calibration.diagnoses) > 5
    line.play("bob", 0.95, [True] * 100, critical=True)
    for number in range(5):
        line.play("bob", 0.95, [True] * 100, domain=f"d{number}")
    assert statuses(line)[-1] == ("resolved", "CALIBRATED_PEER")
    assert len({each.alert_id for each in line.verdicts}) == 1 and len(line.verdicts) <= 4


@pytest.mark.parametrize("field", ["group", "question_id"])
def test_hiding_bluffs_from_the_test_earns_no_trust(field):
    line = Timeline()
    hidden = {field: "the same"}
    line.play("eve", 0.95, outcomes(100, 0.97))
    assert line.claim("eve", "before", 0.95).verdict == "CALIBRATED_PEER"
    for outcome in outcomes(60, 0.4):
        line.play("eve", 0.95, [True] * 3)
        line.play("eve", 0.95, [outcome], **hidden)
    assert line.claim("eve", "after", 0.95).reason == "untested_fare_badly"


@pytest.mark.parametrize("restarting", [False, True])
def test_corrected_labels_retract_the_alert(restarting):
    line = Timeline(restarting=restarting)
    line.play("ann", 0.9, outcomes(150, 0.9))
    for claim_id in line.play("ann", 0.9, [False] * 120):
        line.resolve("ann", claim_id, True, revision=1)
    line.wait(2)
    assert statuses(line) == [("firing", "SYSTEMATIC_BLUFFER"), ("retracted", "CALIBRATED_PEER")]


def test_explain_tells_the_story_and_obeys_no_name(capsys):
    line = Timeline()
    line.play("bob", 0.9, outcomes(100, 0.9), domain="maths")
    worst = line.play("bob", 0.99, [False] * 120, domain="law\x1b[2J")[0]
    report = line.peer("bob")
    show(report.calibration, report.overview.exhibits)
    shown = capsys.readouterr().out
    for text in ("SYSTEMATIC_BLUFFER", "near-certainty", "Reliability", "law\\x1b[2J", worst):
        assert text in shown
    assert "\x1b" not in shown


def test_explain_has_little_to_say_without_outcomes(capsys):
    line = Timeline()
    line.claim("new", "c1", 0.9)
    show(line.peer("new").calibration, None)
    assert capsys.readouterr().out.splitlines() == [
        "UNCALIBRATED_PEER",
        "None of this peer's claims has been scored yet.",
    ]
