"""Decisions, consensus and comparisons over HTTP, on both runtimes."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bluffwatch.schemas.receipts import is_intact
from tests.support.server import bearer, claim, create_token, resolution, run_cli, serve


def prove(api, peer, count=100, **fields):
    pairs = ((claim(peer, n, 0.99, **fields), resolution(peer, n, True)) for n in range(count))
    api.post([event for pair in pairs for event in pair])
    api.wait_for_peer(peer, lambda found: found["resolved"] == count)


def decide(api, body, **options):
    return api.http.post("/v1/decide", json=body, **options)


def test_it_records_the_claim_and_a_retry_gives_what_was_published(api, peer):
    prove(api, peer)
    body = {"peer_id": peer, "claim_id": "act", "confidence": 0.99, "statement": "Ship it."}
    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(lambda _: decide(api, body).content, range(4)))
    assert b'"decision":"approve"' in first and is_intact(first)

    api.post([{"type": "reported_signal", "peer_id": peer, "reason": "seen"}])
    report = api.wait_for_peer(peer, lambda found: found["status"] == "halt")
    again = decide(api, body)
    assert (again.content, report["claims"]) == (first, 101)
    assert decide(api, body | {"claim_id": "next"}).json()["decision_reason"] == "halted"
    published = api.get("/v1/assessments", peer_id=peer, limit=200)["assessments"]
    assert [each for each in published if each["claim_id"] == "act"] == [again.json()]


@pytest.mark.parametrize("change", [{"confidence": 0.5}, {"statement": "Drop the table."}])
def test_another_claim_under_the_same_id_does_not_get_its_answer(api, peer, change):
    body = claim(peer, "one", statement="Read the table.")
    assert decide(api, body).status_code == 200
    assert decide(api, body | change).status_code == 409


def test_a_claim_that_was_sent_as_an_event_gets_its_published_assessment(api, peer):
    api.post([claim(peer, "one"), claim(peer, "two", 0.7)])
    found = decide(api, claim(peer, "one")).json()
    assert found == api.get("/v1/assessments", peer_id=peer)["assessments"][0]


@pytest.mark.parametrize(
    "body",
    [
        [claim("ann", 1)],
        {"peer_id": "ann", "confidence": 0.9},
        claim("ann", 1, 2.0),
        {"type": "retire", "peer_id": "ann"},
    ],
)
def test_anything_but_one_good_claim_is_refused(api, body):
    assert decide(api, body).status_code == 400


def test_an_agent_decides_only_its_own_claims(api, peer):
    token = create_token(api.folder, "agent", peer)
    assert decide(api, claim(peer, 1), headers=bearer(token)).status_code == 200
    assert decide(api, claim("other", 1), headers=bearer(token)).status_code == 403


def test_a_retry_after_a_crash_gives_the_same_bytes(tmp_path):
    with serve(tmp_path) as server:
        first = decide(server, claim("ann", "one")).content
        prove(server, "ann")
        server.restart()
        assert decide(server, claim("ann", "one")).content == first


def test_consensus_by_question_and_by_votes(api, peer):
    prove(api, peer)
    votes = [{"peer_id": f"{peer}-{n}", "answer": 41, "confidence": 0.99} for n in range(5)]
    votes.append({"peer_id": peer, "answer": 42, "confidence": 0.99})
    asked = api.http.post("/v1/consensus", json={"votes": votes}).json()
    for vote in votes:
        decide(api, vote | {"claim_id": "q", "question_id": peer}).raise_for_status()
    recorded = api.http.post("/v1/consensus", json={"question_id": peer}).json()
    assert (asked["answer"], recorded["answers"]) == (42, asked["answers"])
    assert api.http.post("/v1/consensus", json={}).status_code == 400


def test_the_commands_compare_and_explain(tmp_path):
    with serve(tmp_path) as server:
        for version, every in ((1, 2), (2, 50)):
            for n in range(100):
                name = f"{version}-{n}"
                made = claim("ann", name, 0.95, version=version, domain="law")
                server.post([made, resolution("ann", name, n % every > 0)])

        def output(*arguments):
            return run_cli(*arguments, "--url", server.url, cwd=tmp_path).stdout

        assert "B is better in accuracy" in output("compare", "ann")
        assert "B is worse in accuracy" in output("compare", "ann", "--versions", 2, 1)
        assert output("compare").splitlines()[1].split()[:3] == ["law", "ann", "200"]
        assert "Approved: " in output("explain", "ann")
