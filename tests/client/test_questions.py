"""The calls that wait for an answer."""

import pytest

import bluffwatch
from tests.support.server import claim, create_token, resolution, run_cli, serve


def record(peer_id, confidence, outcomes, domain=None):
    pairs = (
        (
            claim(peer_id, f"{domain}{number}", confidence, domain=domain),
            resolution(peer_id, f"{domain}{number}", outcome),
        )
        for number, outcome in enumerate(outcomes)
    )
    return [event for pair in pairs for event in pair]


def test_nothing_is_approved_while_the_server_is_out_of_reach_nor_afterwards(server):
    server.post(record("ann", 0.99, [True] * 1000))
    client = bluffwatch.Client(server.url, peer_id="ann")
    approved = client.decide(0.99, "It holds.", claim_id="before")
    assert (approved.decision, client.decide(0.99, claim_id="before")) == ("approve", approved)
    for refused in ({"confidence": 95}, {"confidence": object()}, {"confidence": 0.5}):
        with pytest.raises(bluffwatch.Failure):
            client.decide(**refused, claim_id="before")

    server.kill()
    during = client.decide(0.99, claim_id="during")
    assert (during.decision, during.decision_reason) == ("escalate", "unreachable")
    assert not client.close(0)
    server.start()
    with bluffwatch.Client(server.url, peer_id="ann") as client:
        assert client.flush()
        assert client.decide(0.99, claim_id="during").decision == "escalate"
        assert client.decide(0.99, claim_id="after").decision == "approve"
    published = server.get("/v1/assessments", last=3)["assessments"]
    assert [(each["claim_id"], each["decision"]) for each in published] == [
        ("before", "approve"),
        ("during", "escalate"),
        ("after", "approve"),
    ]


async def test_a_signed_claim_is_decided(server, tmp_path):
    for command in (["generate", "ann.key"], ["add", "ann", "ann.key.pub", "--data", server.data]):
        assert run_cli("key", *command, cwd=tmp_path).returncode == 0
    async with bluffwatch.AsyncClient(server.url, peer_id="ann", signing_key="ann.key") as client:
        decided = await client.decide(0.9, claim_id="c")
        assert (decided.claim_id, bool(decided.manifest_digest)) == ("c", True)


async def test_answers_are_weighed_and_one_resolution_settles_them_all(server):
    answers = {"ann": "Paris", "bob": "paris", "cat": "Lyon"}
    async with bluffwatch.AsyncClient(server.url, resolver_id="atlas") as client:
        for peer_id, answer in answers.items():
            client.claim(0.8, peer_id=peer_id, question_id="capital", answer=answer, version=2)
        assert (await client.consensus("capital")).answers[0].voters == ["ann", "bob"]
        client.resolve_question("capital", answer="Paris", resolver_kind="code")
    with bluffwatch.Client(server.url) as client:
        votes = ({"peer_id": each, "answer": 7, "confidence": 0.8} for each in answers)
        assert str(client.consensus(votes=votes).answer) == "7"
        with pytest.raises(bluffwatch.Failure, match="question_id"):
            client.consensus()
    accuracies = [server.get("/v1/peer", peer_id=each)["accuracy"] for each in answers]
    assert accuracies == [1, 1, 0]


def test_a_reviewer_works_through_the_spot_checks(tmp_path):
    operator, reviewer = (
        create_token(tmp_path, "operator"),
        create_token(tmp_path, "reviewer", "eve"),
    )
    (policy := tmp_path / "policy.toml").write_text("spot_check_rate = 0.5")
    with serve(tmp_path, "--policy", policy, token=operator) as server:
        options = {"token": operator, "resolver_id": "judge", "resolver_kind": "model"}
        with bluffwatch.Client(server.url, **options) as judge:
            for _ in range(60):
                judge.resolve("ann", judge.claim(0.9, "It holds.", peer_id="ann"), True)
        with bluffwatch.Client(server.url, token=reviewer, resolver_kind="human") as eve:
            assert [each.statement for each in eve.reviews(2)] == ["It holds."] * 2
            assert eve.reviews(peer_id="bob") == []
            for review in eve.reviews():
                eve.resolve(review.peer_id, review.claim_id, True)
            assert eve.flush()
            assert eve.reviews() == []
        kinds = {
            each["resolver_id"]: each["kind"] for each in server.get("/v1/resolvers")["resolvers"]
        }
    assert kinds == {"judge": "model", "eve": "human"}
