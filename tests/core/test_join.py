import pytest

from tests.support.timeline import DAY, Timeline


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def line(request):
    return Timeline(partitions=3, restarting=request.param)


def on_question(question_id, outcome, **fields):
    return {"type": "resolution", "question_id": question_id, "outcome": outcome, **fields}


def test_a_resolution_may_come_days_late_or_twice(line):
    line.claim("ann", "c", 0.8)
    assert (line.peer("ann").open, line.peer("ann").brier) == (1, None)
    line.wait(20 * DAY)
    line.resolve("ann", "c", True)
    line.resolve("ann", "c", True)
    ann = line.peer("ann")
    assert (ann.open, ann.resolved, ann.brier) == (0, 1, pytest.approx(0.04))
    assert not line.rejected


def test_a_repeated_claim_gets_one_assessment(line):
    assert line.claim("ann", "c", 0.8)
    assert line.claim("ann", "c", 0.8, at=line.time(5)) is None
    assert (line.peer("ann").claims, line.rejected) == (1, [])


def test_a_claim_cannot_be_changed_under_its_id(line):
    line.claim("ann", "c", 0.99)
    line.claim("ann", "c", 0.01)
    line.resolve("ann", "c", False)
    assert line.causes == ["conflict"]
    assert line.peer("ann").mean_confidence == pytest.approx(0.99)


@pytest.mark.parametrize("address", ["claim", "peer", "fleet"])
@pytest.mark.parametrize(("delay", "scored"), [(60, 1), (60.001, 0)])
def test_a_resolution_may_come_first_but_a_late_claim_is_hindsight(line, address, delay, scored):
    if address == "claim":
        line.resolve("ann", "c", True)
    else:
        line.send(on_question("q", True, peer_id="ann" if address == "peer" else None))
    line.wait(delay)
    line.claim("ann", "c", 1, question_id="q")
    ann = line.peer("ann")
    assert (ann.claims, ann.resolved, ann.open, ann.unmatched_resolutions) == (1, scored, 0, 0)
    assert ann.coverage.hindsight == 1 - scored


def test_hindsight_goes_by_append_time_and_not_by_a_backlog(line):
    line.resolve("ann", "early", True)
    line.send(
        {"type": "claim", "peer_id": "ann", "claim_id": "early", "confidence": 1}, appended=-9e4
    )
    line.claim("ann", "late", 1)
    line.send(
        {"type": "resolution", "peer_id": "ann", "claim_id": "late", "outcome": True}, appended=-9e4
    )
    statuses = {each.claim_id: each.status for each in line.fleet.claims("ann")}
    assert statuses == {"early": "scored", "late": "hindsight"}


def test_a_forged_timestamp_moves_no_clock(line):
    line.claim("ann", "open", 0.5)
    line.resolve("ann", "c", True)
    line.wait(100)
    line.claim("ann", "c", 1, at=line.time(-1000))
    line.claim("ann", "future", 1, at="2999-01-01T00:00:00Z")
    coverage = line.peer("ann").coverage
    assert (coverage.hindsight, coverage.expired) == (1, 0)


def test_a_hindsight_claim_gets_no_trust():
    line = Timeline()
    line.play("ann", 0.9, ([True] * 9 + [False]) * 4)
    line.send(on_question("known", True))
    line.wait(100)
    assert line.claim("ann", "fair", 0.9).verdict == "CALIBRATED_PEER"
    assert line.claim("ann", "sly", 0.9, question_id="known").verdict == "UNCALIBRATED_PEER"


def test_a_question_is_resolved_for_one_peer_or_for_all(line):
    peers = ["ann", "bob", "cy", "di"]
    for peer_id in peers:
        line.claim(peer_id, "1", 0.7, question_id="own")
        line.claim(peer_id, "2", 0.7, question_id="shared")
    line.send(on_question("own", False, peer_id="ann"), on_question("shared", True))
    figures = {peer.peer_id: (peer.resolved, peer.accuracy) for peer in line.fleet.peers()}
    assert figures == {"ann": (2, 0.5), "bob": (1, 1), "cy": (1, 1), "di": (1, 1)}


def test_equal_revisions_that_disagree_are_refused_once(line):
    line.claim("ann", "c", 0.7, question_id="q")
    line.send(on_question("q", True), on_question("q", False))
    line.resolve("ann", "c", False)
    assert line.causes == ["conflict", "conflict"]
    assert line.peer("ann").accuracy == 1


def test_corrections_and_voids_put_the_figures_right_exactly(line):
    straight = Timeline()
    for number, confidence in enumerate([0.3, 0.77, 0.9]):
        line.claim("ann", str(number), confidence, domain="d")
        line.resolve("ann", str(number), True)
    line.resolve("ann", "1", False, revision=2)
    line.resolve("ann", "1", True, revision=1)
    line.resolve("ann", "2", None, revision=1)
    straight.play("ann", 0.3, [True], domain="d")
    straight.play("ann", 0.77, [False], domain="d")
    for name in ("resolved", "mean_confidence", "accuracy", "brier", "ece", "mcb", "dsc", "unc"):
        assert getattr(line.peer("ann"), name) == getattr(straight.peer("ann"), name)
    line.resolve("ann", "2", True, revision=2)
    assert (line.peer("ann").resolved, line.peer("ann").coverage.voided) == (3, 0)


def test_a_void_can_be_corrected_into_an_outcome(line):
    line.claim("ann", "c", 0.6)
    line.resolve("ann", "c", None)
    assert line.peer("ann").resolved == 0
    line.resolve("ann", "c", True, revision=1)
    assert (line.peer("ann").resolved, line.peer("ann").tested) == (1, 1)


def test_a_peer_can_neither_grade_itself_nor_block_or_overturn_a_resolver(line):
    line.claim("ann", "c", 0.9)
    line.resolve("ann", "c", True, resolver_id="ann", revision=99)
    assert (line.peer("ann").resolved, line.peer("ann").coverage.self_resolved) == (0, 1)
    line.resolve("ann", "c", False, resolver_id="judge")
    line.resolve("ann", "c", True, resolver_id="ann", revision=100)
    (receipt,) = line.fleet.claims("ann")
    assert (receipt.status, receipt.outcome, receipt.resolver_id) == ("scored", False, "judge")


def test_a_peer_cannot_make_its_claim_hindsight_by_resolving_it_first(line):
    line.resolve("ann", "c", True, resolver_id="ann")
    line.wait(1000)
    line.claim("ann", "c", 0.99)
    line.resolve("ann", "c", False)
    assert line.peer("ann").resolved == 1


def test_a_fleet_resolution_is_self_made_for_its_resolver_alone(line):
    line.send(on_question("q", True, resolver_id="ann"))
    line.claim("ann", "c", 0.9, question_id="q")
    line.claim("bob", "c", 0.9, question_id="q")
    assert [peer.resolved for peer in line.fleet.peers()] == [0, 1]
    line.send(on_question("q", True))
    assert [peer.resolved for peer in line.fleet.peers()] == [1, 1]


def test_self_resolution_can_be_allowed_and_is_still_outranked():
    line = Timeline(allow_self_resolution=True)
    line.claim("ann", "c", 0.9)
    line.resolve("ann", "c", True, resolver_id="ann", revision=5)
    assert line.peer("ann").accuracy == 1
    line.resolve("ann", "c", False)
    assert (line.peer("ann").resolved, line.peer("ann").accuracy) == (1, 0)


def test_an_abstention_is_counted_and_never_scored(line):
    assessment = line.claim("ann", "c", 0.9, abstained=True)
    line.resolve("ann", "c", False)
    assert (assessment.verdict, assessment.directive) == ("NO_UNCERTAINTY_EXPRESSED", "PROCEED")
    assert (assessment.effective_confidence, assessment.calibrated_confidence) == (None, None)
    assert (line.peer("ann").claims, line.peer("ann").resolved) == (1, 0)


def test_figures_count_every_claim_and_the_detector_a_question_once(line):
    for number in range(5):
        line.claim("ann", str(number), 0.9, question_id="q")
    line.send(on_question("q", False))
    assert (line.peer("ann").resolved, line.peer("ann").tested) == (5, 1)


def test_a_group_is_tested_once_until_it_is_too_large_or_too_old():
    line = Timeline(max_group_size=10)
    line.play("ann", 0.9, [True] * 21, group="g")
    assert line.peer("ann").tested == 3
    line.wait(8 * DAY)
    line.play("ann", 0.9, [True], group="g")
    assert line.peer("ann").tested == 4


def test_claims_are_tested_in_the_order_they_were_made(line):
    for claim_id in ("first", "second", "last"):
        line.claim("ann", claim_id, 0.5, deadline=line.time(300 * DAY))
    line.resolve("ann", "last", True)
    line.resolve("ann", "second", True)
    line.wait(4 * DAY)
    assert (line.peer("ann").resolved, line.peer("ann").tested) == (2, 0)
    line.resolve("ann", "first", False)
    assert line.peer("ann").tested == 3


def test_an_overdue_claim_stops_holding_up_the_rest(line):
    line.claim("ann", "lost", 0.5, deadline=line.time(DAY))
    line.claim("ann", "next", 0.5, deadline=line.time(2 * DAY))
    line.resolve("ann", "next", True)
    line.wait(8 * DAY)
    assert (line.peer("ann").tested, line.peer("ann").coverage.overdue) == (1, 1)
    line.resolve("ann", "lost", False)
    assert (line.peer("ann").tested, line.peer("ann").coverage.overdue) == (2, 0)


def test_a_long_deadline_queue_keeps_its_order():
    line = Timeline()
    seconds = [(number * 7919) % 1000 + 1 for number in range(1000)]
    for second in seconds:
        line.claim("ann", str(second), 0.5, deadline=line.time(second))
    line.restart()
    line.wait(7 * DAY + 400)
    assert line.peer("ann").coverage.overdue == 400


def test_a_deadline_beyond_the_limit_is_refused(line):
    assert line.claim("ann", "c", 0.5, deadline=line.time(366 * DAY)) is None
    assert line.causes == ["limit"]
    assert line.fleet.peers() == []


@pytest.mark.parametrize("partitions", [1, 3])
def test_voiding_one_peers_outcomes_leaves_the_question_resolved_for_the_others(partitions):
    line = Timeline(partitions=partitions)
    ruling = {"type": "resolution", "question_id": "q", "outcome": True}
    line.claim("ann", "c", 0.9, question_id="q")
    line.send(ruling)
    line.send({"type": "void_window", "peer_id": "ann", "start": line.time(), "end": line.time(1)})
    line.claim("bob", "c", 0.9, question_id="q")
    assert [line.peer(each).resolved for each in ("ann", "bob")] == [0, 1]
    line.send(ruling)
    assert [line.peer(each).resolved for each in ("ann", "bob")] == [1, 1]
    assert not line.rejected
