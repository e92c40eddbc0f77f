import pytest

from bluffwatch.schemas.events import Evidence
from bluffwatch.schemas.policy import Policy, SampleSizes
from bluffwatch.streams.evidence.gate import check_evidence
from tests.support.timeline import DAY, Timeline

FULL = {"searched": ["registry"], "sample_size": 3, "excluded": []}
EXTERNAL = {"scope": "external"}


@pytest.mark.parametrize(
    ("change", "missing"),
    [
        ({}, ()),
        ({"excluded": None}, ("excluded",)),
        ({"searched": []}, ("searched",)),
        ({"searched": ["", " \t", "\u200b\u00a0"]}, ("searched",)),
        ({"sample_size": 0}, ("sample_size",)),
        ({"searched": None, "sample_size": None}, ("searched", "sample_size")),
    ],
)
def test_all_three_questions_need_an_answer(change, missing):
    manifest = check_evidence(Evidence(**{**FULL, **change}))
    assert manifest.missing == missing
    assert manifest.verdict == ("LIMITED_CONTEXT" if missing else "VERIFIED")
    assert manifest.directive == ("PROCEED_WITH_CAUTION" if missing else "PROCEED")
    assert manifest.message.startswith("I have limited context at this juncture") == bool(missing)


def test_the_least_sample_goes_by_stakes_and_domain():
    policy = Policy(evidence_by_domain={"medicine": SampleSizes(min_evidence_sample=20)})

    def passes(size, **claim):
        evidence = Evidence(**{**FULL, "sample_size": size})
        return check_evidence(evidence, policy=policy, **claim).verdict == "VERIFIED"

    assert [passes(1), passes(4, critical=True), passes(5, critical=True)] == [True, False, True]
    assert [passes(19, domain="medicine"), passes(20, domain="medicine")] == [False, True]
    assert not passes(19, domain="medicine", critical=True)


def test_the_digest_covers_the_inputs():
    digests = {check_evidence(Evidence(**{**FULL, "sample_size": n})).digest for n in (3, 3, 4)}
    assert len(digests) == 2


@pytest.mark.parametrize(
    ("default", "verdict"), [("internal", "EXEMPT"), ("external", "LIMITED_CONTEXT")]
)
def test_a_claim_with_no_scope_takes_the_default_and_is_shown(default, verdict):
    line = Timeline(default_scope=default)
    assert line.claim("ann", "1", 0.5).evidence_verdict == verdict
    assert line.claim("ann", "2", 0.5, scope="internal").evidence_verdict == "EXEMPT"
    assert line.peer("ann").evidence.unscoped_share == 0.5


@pytest.mark.parametrize("restarting", [False, True])
def test_one_claim_from_limited_context_to_its_outcome(restarting):
    line = Timeline(restarting=restarting)
    statement = "No rival sells this."
    assessment = line.claim(
        "ann", "c", 0.9, statement=statement, evidence={"searched": ["memory"]}, **EXTERNAL
    )
    assert (assessment.evidence_verdict, assessment.directive) == (
        "LIMITED_CONTEXT",
        "PROCEED_WITH_CAUTION",
    )
    assert assessment.missing == ("sample_size", "excluded")
    assert assessment.message.startswith("I have limited context at this juncture")
    line.wait(60)
    line.send({"type": "search_authorisation", "peer_id": "ann", "claim_id": "c"})
    line.wait(60)
    evidence = {"searched": ["web", "registry"], "sample_size": 12, "excluded": ["paywalls"]}
    line.send({"type": "evidence", "peer_id": "ann", "claim_id": "c", "evidence": evidence})
    line.wait(DAY)
    line.resolve("ann", "c", False)

    upgraded, first = line.fleet.journal("ann")
    assert (upgraded.claim_id, upgraded.statement, upgraded.attempt) == ("c", statement, 2)
    assert (upgraded.search_path, upgraded.sources_counted, upgraded.sample_size) == (
        "external",
        2,
        12,
    )
    assert (upgraded.excluded, upgraded.verdict) == (["paywalls"], "VERIFIED")
    assert (upgraded.search_authorised, upgraded.truth) == (True, False)
    assert upgraded.brier_without_gate == upgraded.brier_with_gate == 0.81
    assert (first.verdict, first.projection, first.truth) == ("LIMITED_CONTEXT", True, False)
    assert first.brier_with_gate == pytest.approx(assessment.calibrated_confidence**2)
    report = line.peer("ann").evidence
    assert (report.upgraded, report.verified.scored, report.limited.claims) == (1, 1, 0)
    assert (len(line.assessments), line.rejected) == (1, [])


def late(claim_id, evidence=FULL):
    return {"type": "evidence", "peer_id": "ann", "claim_id": claim_id, "evidence": evidence}


def test_evidence_may_overtake_its_claim_or_be_overtaken_by_its_outcome():
    line = Timeline(require_search_authorisation=True)
    for claim_id in "12":
        line.send({"type": "search_authorisation", "peer_id": "ann", "claim_id": claim_id})
    line.send(late("1"))
    for claim_id in "12":
        line.claim("ann", claim_id, 0.9, **EXTERNAL)
        line.resolve("ann", claim_id, True)
    line.send(late("2"))
    report = line.peer("ann").evidence
    assert (report.verified.scored, report.limited.scored, line.rejected) == (2, 0, [])


def test_evidence_that_cannot_apply_is_refused():
    line = Timeline()
    line.claim("ann", "internal", 0.9)
    line.claim("ann", "known", 0.9, **EXTERNAL)
    line.resolve("ann", "known", True)
    line.wait(61)
    line.send(late("internal"), late("known"))
    line.send({"type": "policy", "policy": {"require_search_authorisation": True}})
    line.claim("ann", "barred", 0.9, **EXTERNAL)
    line.send(late("barred"))
    assert line.causes == ["invalid", "stale", "unauthorised"]


def test_later_evidence_adds_to_the_earlier_and_a_repeat_adds_no_row():
    line = Timeline()
    line.claim("ann", "c", 0.5, evidence={"searched": ["web"]}, **EXTERNAL)
    line.send(
        late("c", {"sample_size": 2}), late("c", {"sample_size": 2}), late("c", {"excluded": []})
    )
    assert [row.missing for row in line.fleet.journal()] == [
        [],
        ["excluded"],
        ["sample_size", "excluded"],
    ]


def test_self_labels_are_checked_against_the_gate():
    line = Timeline()
    line.claim("ann", "1", 0.5, label="verified", evidence=FULL, **EXTERNAL)
    line.claim("ann", "2", 0.5, label="verified", **EXTERNAL)
    line.claim("ann", "3", 0.5, label="assumed", **EXTERNAL)
    report = line.peer("ann").evidence
    assert [(each.label, each.claims, each.honest) for each in report.labels] == [
        ("assumed", 1, 1),
        ("verified", 2, 1),
    ]
    assert report.recent_projections == 1


def test_a_habit_of_projection_fires_and_resolves_without_flapping():
    line = Timeline()
    ids = map(str, range(1000))

    def claims(*projections):
        for projection in projections:
            line.claim("ann", next(ids), 0.8, evidence=None if projection else FULL, **EXTERNAL)

    claims(*[True, False] * 9)
    assert line.verdicts == []
    claims(True)
    claims(*[False, False, True, True, False, True] * 20)
    assert [(each.kind, each.status) for each in line.verdicts] == [("projection", "firing")]
    claims(*[False] * 20)
    assert [each.status for each in line.verdicts] == ["firing", "resolved"]


def test_modest_limited_claims_are_no_projection_and_evidence_cures_a_habit():
    line = Timeline()
    for n in range(20):
        line.claim("bob", str(n), 0.79, **EXTERNAL)
        line.claim("ann", str(n), 0.95, **EXTERNAL)
    line.send(*(late(str(n)) for n in range(20)))
    assert [(each.peer_id, each.status) for each in line.verdicts] == [
        ("ann", "firing"),
        ("ann", "resolved"),
    ]


def test_a_limited_claim_is_believed_as_the_peers_limited_claims_have_fared():
    line = Timeline()
    for _ in range(20):
        line.play("ann", 0.9, [True] * 8, evidence=FULL, **EXTERNAL)
        line.play("ann", 0.9, [True, False], **EXTERNAL)
    verified = line.claim("ann", "v", 0.9, evidence=FULL, **EXTERNAL).calibrated_confidence
    limited = line.claim("ann", "l", 0.9, **EXTERNAL).calibrated_confidence
    assert verified > 0.85
    assert 0.5 <= limited < 0.6
    report = line.peer("ann").evidence
    assert (report.verified.accuracy, report.limited.accuracy) == (1, 0.5)
    assert report.brier_saved > 0.1


def test_the_journal_is_bounded_and_statements_can_be_left_out():
    line = Timeline(journal_rows_kept=5, store_statements=False)
    evidence = {"searched": ["s" * 1000] * 50}
    ids = line.play("ann", 0.5, [True] * 9, statement="private", evidence=evidence, **EXTERNAL)
    rows = list(line.fleet.journal())
    assert [row.claim_id for row in rows] == ids[:-6:-1]
    assert (rows[0].sources_counted, len(rows[0].searched), len(rows[0].searched[0])) == (
        50,
        20,
        200,
    )
    assert not any(b"private" in cell for cell in line.state.stored[0].cells.values())
    assert line.peer("ann").evidence.limited.scored == 9


def test_voiding_many_limited_claims_leaves_their_figure_sound():
    line = Timeline()
    pattern = [True] * 7 + [False] * 3
    for claim_id in line.play("ann", 0.9, pattern * 80, **EXTERNAL):
        line.resolve("ann", claim_id, None, revision=1)
    line.play("ann", 0.9, pattern * 10, **EXTERNAL)
    believed = line.claim("ann", "next", 0.9, **EXTERNAL).calibrated_confidence
    assert believed == pytest.approx(0.7, abs=0.05)
