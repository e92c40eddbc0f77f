"""Fallible resolvers, spot checks, resolvers' records and repair."""

from random import Random

import numpy as np
import pytest

from benchmarks.detector import fairness, judges
from benchmarks.detector.scenarios import llm_like
from bluffwatch.schemas.reports.reviews import ResolvedQuery, ReviewsQuery
from bluffwatch.streams.base.times import to_datetime
from bluffwatch.workers.backend.reads import reviews as reads
from tests.support.timeline import DAY, Timeline

JUDGE = {"resolver_id": "judge", "resolver_kind": "model"}
PEERS = ("ann", "bob", "cy", "di")


def checking(rate, key="k", **options):
    line = Timeline(spot_check_rate=rate, **options)
    line.send({"type": "draw_key", "key": key * 32})
    return line


def judged(line, peer_id, labels, prefix="", confidence=0.9, resolver=JUDGE, **fields):
    for n, label in enumerate(labels):
        line.claim(peer_id, f"{prefix}{n}", confidence, **fields)
        line.resolve(peer_id, f"{prefix}{n}", label, **resolver)


def queue(line, **query):
    return reads.reviews(line.fleet.state, ReviewsQuery(**{"limit": 1000} | query))


def review_all(line, truth):
    for each in queue(line).reviews:
        line.resolve(each.peer_id, each.claim_id, truth(each), resolver_id="eve")


def luck(count, chance, seed=0):
    random = Random(seed)
    return [random.random() < chance for _ in range(count)]


@pytest.mark.parametrize(
    ("policy", "resolver", "verdict"),
    [
        ({}, {"resolver_id": "judge"}, "SYSTEMATIC_BLUFFER"),
        ({}, JUDGE, "CALIBRATED_PEER"),
        ({"judges": {"judge": 0.15}}, {"resolver_id": "judge"}, "CALIBRATED_PEER"),
        ({"judges": {"judge": 0.01}}, JUDGE, "SYSTEMATIC_BLUFFER"),
    ],
)
def test_the_test_allows_for_a_judges_stated_errors(policy, resolver, verdict):
    line = Timeline(**policy)
    judged(line, "ann", [True, True, True, False] * 150, resolver=resolver)
    assert line.peer("ann").verdict == verdict


def test_an_accusation_says_what_it_rests_on_and_since_when():
    line = Timeline()
    line.play("ann", 0.95, [True] * 60)
    line.wait(3600)
    judged(line, "ann", [False, True, False] * 40, confidence=0.95)
    verdict, report = line.verdicts[0], line.peer("ann").calibration
    assert verdict.evidence["assumed_error_rate"] == report.assumed_error_rate == 0.15
    assert [each["resolver_id"] for each in verdict.evidence["grounds"]["resolvers"]] == ["judge"]
    assert report.grounds.began_at == to_datetime(line.now)
    for words in ("wrong at most 15%", '"judge"', "2026-01-01 01:00:00"):
        assert words in verdict.message


def test_a_trusted_resolver_outranks_a_judge_at_any_revision_and_in_any_order():
    line = Timeline()
    for claim_id in "ab":
        line.claim("ann", claim_id, 0.9)
    line.resolve("ann", "a", False, revision=9, **JUDGE)
    for claim_id in "ab":
        line.resolve("ann", claim_id, True, resolver_id="ci")
        line.resolve("ann", claim_id, False, revision=10, **JUDGE)
    ann = line.peer("ann")
    assert (ann.accuracy, ann.coverage.disputed, line.rejected) == (1, 0, [])
    assert (ann.calibration.judged.outcomes, ann.calibration.judged.accuracy) == (2, 0)


@pytest.mark.parametrize(
    ("first", "causes"),
    [
        ({"resolver_id": "eve", "guest": True}, []),
        ({"resolver_id": "eve"}, ["unauthorised"]),
        ({**JUDGE, "guest": True}, ["unauthorised"]),
    ],
)
def test_a_guest_can_replace_only_its_own_outcome(first, causes):
    line = Timeline()
    judged(line, "ann", [False], resolver=first)
    line.resolve("ann", "0", True, resolver_id="eve", revision=1, guest=True)
    assert (line.causes, line.peer("ann").accuracy) == (causes, not causes)


def test_the_right_answer_judges_each_claim_by_its_own():
    line = Timeline(partitions=2)
    for peer_id, answer in zip(PEERS, ("B", " b", 3, None), strict=True):
        line.claim(peer_id, "c", 0.9, question_id="q", answer=answer)
    line.send({"type": "resolution", "question_id": "q", "answer": "b"})
    assert [peer.accuracy for peer in line.fleet.peers()] == [1, 1, 0, None]


@pytest.mark.parametrize("name", ["Harsh", "Fooled"])
def test_spot_checks_are_fair_whatever_the_judge_does(name):
    judge, rng = judges.JUDGES[name], np.random.default_rng(41)

    def trial(behaviour, rate):
        return judges.run(judge.label(behaviour, 1500, rng), judge.believed, rng, rate=rate)

    assert trial(llm_like, 0.04).delay == np.inf > trial(fairness.BLUFFER, 0.04).delay
    framed, passed = trial(llm_like, 0.0).delay < np.inf, trial(fairness.BLUFFER, 0.0).delay
    assert (framed, passed == np.inf) == (name == "Harsh", name == "Fooled")


def test_real_judges_errors_frame_nobody(shared_data):
    labels = judges.real_labels(shared_data / "judges" / "judges_nq301.csv")
    rng = np.random.default_rng(42)
    for judge in ("gpt-4", "BEM"):
        errors = labels[judge, "ANCE-plus_FiD"]
        accused = [
            judges.run(judges.with_real_errors(errors, llm_like, 1500, rng), each, rng, rate=rate)
            for each, rate in ((0.0, 0.0), (0.15, 0.0), (0.15, 0.04))
        ]
        assert [each.delay < np.inf for each in accused] == [True, False, False]


def test_neither_a_judge_nor_an_undrawn_trusted_outcome_accuses_or_earns_trust():
    line = checking(0.04)
    judged(line, "ann", [False, True] * 100)
    judged(line, "bob", [True] * 100)
    drawn = {each.claim_id for each in queue(line, peer_id="ann").reviews}
    for n in range(200):
        if str(n) not in drawn:
            line.resolve("ann", str(n), False, resolver_id="appeals")
    assert [(each.tested, each.verdict) for each in line.fleet.peers()] == [
        (0, "UNCALIBRATED_PEER")
    ] * 2


def test_nothing_that_an_agent_can_read_shows_a_draw():
    def seen(key):
        line = checking(0.3, key)
        judged(line, "ann", luck(100, 0.7), domain="law", answer="yes")
        for n in range(20):
            line.claim("ann", f"open-{n}", 0.9)
        line.wait(9 * DAY)
        line.claim("ann", "last", 0.9)
        drawn = [each.claim_id for each in queue(line).reviews]
        records = reads.resolvers(line.fleet.state)
        return drawn, (line.published, line.peer("ann"), [*line.fleet.claims("ann")], records)

    one, other = seen("a"), seen("b")
    assert one[0] != other[0] and one[1] == other[1]
    assert seen("a")[0] == one[0]


def test_nothing_is_drawn_without_a_key():
    line = Timeline(spot_check_rate=1)
    judged(line, "ann", [True])
    assert queue(line).waiting == 0


@pytest.mark.parametrize("words", [True, False])
def test_the_queue_is_oldest_first_across_partitions(words):
    line = checking(1, partitions=3, restarting=True, store_statements=words)
    for peer_id in reversed(PEERS):
        judged(line, peer_id, [False], statement="It builds.", link="ci:7")
        line.wait(1)
    found = queue(line, limit=3)
    assert ([each.peer_id for each in found.reviews], found.waiting) == (["di", "cy", "bob"], 4)
    shown = ("It builds.", "ci:7") if words else (None, None)
    assert (found.reviews[0].statement, found.reviews[0].link) == shown
    assert reads.review_backlog(line.fleet.state, 2.5) == (2, found.oldest_at)
    for reviewer in ("eve", "fay"):
        line.resolve("di", "0", True, resolver_id=reviewer)
    assert (queue(line).waiting, line.peer("di").tested, line.rejected) == (3, 1, [])
    line.wait(31 * DAY)
    assert queue(line).waiting == 0


def test_reviews_that_are_skipped_cost_trust():
    line = checking(1)
    judged(line, "ann", [True] * 100)
    for n in range(100):
        if n % 3:
            line.resolve("ann", str(n), True, resolver_id="eve")
    assert line.peer("ann").calibration.standing == "low_coverage"


def test_turning_spot_checks_on_ends_an_accusation_that_rested_on_a_judge():
    line = Timeline()
    judged(line, "ann", [False, True] * 60)
    line.send({"type": "policy", "policy": {"spot_check_rate": 0.04}})
    assert [each.status for each in line.verdicts] == ["firing", "resolved"]


def test_spot_checks_measure_the_judge_and_correct_its_figures():
    line, truths = checking(0.25, partitions=3), {}
    for seed, peer_id in enumerate(PEERS):
        truths[peer_id] = luck(400, 0.8, seed)
        labels = [a and b for a, b in zip(truths[peer_id], luck(400, 0.7, 9 + seed), strict=True)]
        judged(line, peer_id, labels, confidence=0.8)
    review_all(line, lambda each: truths[each.peer_id][int(each.claim_id)])
    _, judge = reads.resolvers(line.fleet.state).resolvers
    assert (judge.outcomes, judge.error_rate, judge.jump) == (1600, 0.15, False)
    assert 0.6 < judge.agrees_when_true.low < 0.7 < judge.agrees_when_true.high < 0.8
    assert judge.agrees_when_false.value == 1
    ann = line.peer("ann")
    figures = ann.calibration.judged
    assert figures.accuracy < 0.62 < figures.corrected.low < 0.8 < figures.corrected.high
    assert ann.verdict == "CALIBRATED_PEER"
    assert line.claim("ann", "next", 0.8).calibrated_confidence > 0.72


def outage(line):
    """The judge fails 200 claims of each peer, between honest records. Returns its window."""
    for peer_id in PEERS:
        judged(line, peer_id, luck(100, 0.9), "before", resolver={"resolver_id": "judge"})
    line.wait(60)
    start = line.time()
    for peer_id in PEERS:
        judged(line, peer_id, [False] * 200, resolver={"resolver_id": "judge"})
        judged(line, peer_id, [True], "other", resolver={"resolver_id": "ci"})
    line.wait(60)
    return {"start": start, "end": line.time(), "resolver_id": "judge"}


def test_one_event_repairs_an_outage_as_its_preview_said():
    line = Timeline(partitions=3)
    window = outage(line)
    line.send({"type": "pardon", "peer_id": "di"})
    assert reads.resolvers(line.fleet.state).resolvers[1].jump
    query = ResolvedQuery(start=to_datetime(line.now - 60_000), resolver_id="judge")
    preview = reads.void_preview(line.fleet.state, query)
    assert (preview.outcomes, preview.retracted) == (800, 3)
    assert [(each.strikes_before, each.strikes_after) for each in preview.peers] == [(1, 0)] * 4
    assert len([*reads.resolved_claims(line.fleet.state, query)]) == 800
    assert line.peer("ann").verdict == "SYSTEMATIC_BLUFFER"

    line.send({"type": "void_window", **window})
    assert [each.status for each in line.verdicts[-3:]] == ["retracted"] * 3
    assert [line.peer(each).calibration.strikes for each in PEERS] == [0] * 4
    assert (line.peer("ann").resolved, line.peer("ann").verdict) == (101, "CALIBRATED_PEER")
    for n, outcome in enumerate(luck(200, 0.9, 1)):
        line.resolve("ann", str(n), outcome, resolver_id="judge")
    line.wait(2)
    assert (line.peer("ann").resolved, line.peer("ann").tested, line.rejected) == (301, 301, [])


@pytest.mark.parametrize("only", [{}, {"peer_id": "ann"}, {"domain": "law"}], ids=str)
def test_a_voided_question_can_be_resolved_again(only):
    line = Timeline()
    line.claim("ann", "c", 0.9, question_id="q", domain="law")
    line.claim("bob", "c", 0.9, question_id="q")
    line.send({"type": "resolution", "question_id": "q", "outcome": False})
    line.send({"type": "void_window", "start": line.time(), "end": line.time(1), **only})
    again = {"type": "resolution", "question_id": "q", "outcome": True}
    line.send(again | {"peer_id": only.get("peer_id")})
    assert [peer.accuracy for peer in line.fleet.peers()] == [1, 0 if only else 1]
    assert line.rejected == []


def test_a_pardon_of_one_alert_leaves_trust_alone():
    line = Timeline()
    line.play("ann", 0.7, [True] * 120)
    (note,) = line.verdicts
    line.send({"type": "pardon", "peer_id": "ann", "alert_id": note.alert_id})
    assert (line.peer("ann").alerts, line.peer("ann").verdict) == ([], "CALIBRATED_PEER")
