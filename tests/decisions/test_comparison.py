import pytest

from benchmarks.decisions.comparison import Trial, conclusions
from bluffwatch.schemas.reports.comparison import CompareQuery, DomainsQuery
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.reads.comparison import compare, domains
from tests.support.timeline import DAY, Timeline


@pytest.mark.parametrize(
    "trial",
    [
        Trial(0.8, 0.8, 40),
        Trial(0.8, 0.8, 200, shared=True),
        Trial(0.8, 0.8, 300, repeats=6),
        Trial(0.8, 0.8, 500, fooled=0.7),
    ],
)
def test_equals_are_seldom_called_different(trial):
    found = conclusions(trial, 200)
    assert found["too_early"] + found["alike"] >= 0.93 * 200


def test_five_points_are_found_with_two_thousand_claims_each():
    assert conclusions(Trial(0.8, 0.85), 30)["better"] >= 27


def test_many_claims_show_equals_to_be_alike():
    assert conclusions(Trial(0.85, 0.85, 20_000), 1) == {"alike": 1}


def test_a_fooled_judge_is_corrected_by_spot_checks():
    line = Timeline(spot_check_rate=0.3)
    line.send({"type": "draw_key", "key": "k" * 32})
    line.play("ann", 0.8, [True, True, False, True, True] * 60)
    for number in range(300):
        line.claim("bob", str(number), 0.5)
        line.resolve("bob", str(number), True, resolver_id="judge", resolver_kind="model")
    unchecked = compare(line.fleet.state, CompareQuery(a="ann", b="bob"))
    assert (unchecked.accuracy.b, unchecked.conclusion) == (1, "too_early")
    for number in range(300):
        line.resolve("bob", str(number), number % 2 == 0, resolver_id="person")
    found = compare(line.fleet.state, CompareQuery(a="ann", b="bob"))
    assert (found.b.outcomes, found.conclusion) == ("corrected", "worse")
    assert found.accuracy.b == pytest.approx(0.5, abs=0.15)


def two_versions(count, **policy):
    line = Timeline(**policy)
    for number in range(count):
        right = number % 4 > 0
        for version, outcome in (("1", right), ("2", right or number % 20 == 0)):
            name = f"{version}-{number}"
            line.claim("ann", name, 0.8, version=version, question_id=str(number), domain="law")
            line.resolve("ann", name, outcome)
    return line


def test_shared_questions_find_what_the_totals_alone_cannot():
    line = two_versions(300, settled_seconds=DAY)
    paired = compare(line.fleet.state, CompareQuery(a="ann"))
    assert (paired.a.version, paired.b.version, paired.shared_questions) == ("1", "2", 300)
    assert (paired.conclusion, paired.accuracy.difference) == ("better", pytest.approx(0.05))
    backwards = compare(line.fleet.state, CompareQuery(a="ann", a_version="2"))
    assert backwards.conclusion == "worse"

    line.wait(3 * DAY)
    totals = compare(line.fleet.state, CompareQuery(a="ann"))
    assert (totals.shared_questions, totals.a.scored, totals.conclusion) == (0, 300, "too_early")
    assert totals.brier.difference == pytest.approx(paired.brier.difference)


def test_a_few_claims_are_too_early_to_tell():
    line = Timeline()
    line.play("ann", 0.9, [False] * 10)
    line.play("bob", 0.9, [True] * 10)
    found = compare(line.fleet.state, CompareQuery(a="ann", b="bob"))
    assert (found.accuracy.difference, found.accuracy.low) == (1, None)
    assert "too early to tell" in found.sentence


@pytest.mark.parametrize(
    ("query", "complaint"),
    [
        ({"a": "nobody"}, "no peer 'nobody'"),
        (
            {"a": "ann", "a_version": "9"},
            "'9' is unknown: the versions kept of 'ann' are: '1', '2'",
        ),
        ({"a": "ann", "a_version": "1", "b_version": "1"}, "two different versions"),
        ({"a": "bob"}, "name another peer"),
    ],
)
def test_what_cannot_be_compared_is_refused(query, complaint):
    line = two_versions(2)
    line.play("bob", 0.9, [True])
    with pytest.raises(Refused, match=complaint):
        compare(line.fleet.state, CompareQuery(**query))


def test_peers_are_ranked_in_each_domain_by_what_is_sure():
    line = Timeline(partitions=2)
    line.play("ann", 0.9, ([True] * 19 + [False]) * 5, domain="law")
    line.play("bob", 0.6, [True, False] * 50, domain="law")
    line.play("ann", 0.9, [True] * 2, domain="maths")
    line.play("bob", 0.9, ([True] * 9 + [False]) * 5, domain="maths")
    table = domains(line.fleet.state, DomainsQuery(limit=1))
    best = [(each.domain, each.peers[0].peer_id, each.clear) for each in table.domains]
    assert best == [("law", "ann", True), ("maths", "bob", False)]
    law = domains(line.fleet.state, DomainsQuery(domain="law"))
    assert [row.peer_id for each in law.domains for row in each.peers] == ["ann", "bob"]
