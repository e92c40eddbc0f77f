"""What a guest may do on a server with no tokens, and what an agent may learn about itself."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from bluffwatch.schemas.receipts import is_intact
from bluffwatch.schemas.signing import sign
from bluffwatch.streams.intake.decoding import decode_event
from bluffwatch.workers.backend.roles import GUEST
from bluffwatch.workers.backend.submission import screen
from tests.services.process import wait_until
from tests.support.files import run
from tests.support.server import (
    bearer,
    bluffing,
    claim,
    create_token,
    resolution,
    serve_here,
    server_sent_events,
)

WORDS = "the merger closes on Friday"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serve_here(tmp_path_factory.mktemp("open")) as server:
        yield server


@pytest.fixture
def guest(server):
    with server.guest() as guest:
        yield guest


def causes(guest, events):
    return [each["cause"] for each in guest.post("/v1/events", json=events).json()["rejected"]]


def test_a_guest_needs_no_set_up_for_events_figures_and_verdicts(guest, peer):
    seen = {"type": "observation", "peer_id": peer, "capability": "shell"}
    assert causes(guest, [*bluffing(peer), seen]) == []
    assert guest.get(f"/v1/peers/{peer}").json()["verdict"] == "SYSTEMATIC_BLUFFER"
    assert guest.get("/v1/verdicts", params={"peer_id": peer}).json()["verdicts"]
    assert guest.post("/v1/assess", json={"peer_id": peer}).is_success
    assert guest.get("/metrics").is_success
    assert guest.get("/v1/whoami").json()["guest"]


def test_control_events_need_the_folders_token(server, guest, peer):
    server.post(bluffing(peer))
    pardon = {"type": "pardon", "peer_id": peer}
    enveloped = {"specversion": "1.0", "type": "pardon", "source": "s", "id": "1", "data": pardon}
    backfill = {"type": "backfill", "backfill_id": "b", "events": [pardon], "last": True}
    control = [pardon, enveloped, backfill, {"type": "policy", "policy": {}}]
    assert causes(guest, control) == ["unauthorised"] * 4
    guest.headers.update(bearer("bw_local_of_an_earlier_server"))
    assert causes(guest, [pardon]) == ["unauthorised"]
    assert server.get(f"/v1/peers/{peer}")["firing"] == 1

    assert run("pardon", peer, "--data", server.data).status == 0
    assert server.get(f"/v1/peers/{peer}")["firing"] == 0


def test_a_command_takes_the_folders_token_to_its_own_server_alone(server, peer, tmp_path):
    server.post(claim(peer, 0))
    local = server.url.replace("127.0.0.1", "localhost")
    assert run("retire", peer, "--url", local, "--data", server.data).status == 0
    with serve_here(tmp_path) as other:
        other.post(claim(peer, 0))
        refused = run("retire", peer, "--url", other.url, "--data", server.data)
    assert (refused.status, "server.json" in refused.err) == (1, True)


def test_a_cluster_front_with_no_tokens_refuses_control_events(cluster, tmp_path):
    cluster.create_topics(partitions=1)
    settings = {name: getattr(cluster.settings, name) for name in ("kafka", "redis", "prefix")}
    with serve_here(tmp_path, settings) as front, front.guest() as guest:
        events = [claim("ann", 0), {"type": "retire", "peer_id": "ann"}]
        assert causes(guest, events) == ["unauthorised"]
    assert (len(cluster.records("claims")), cluster.records("control")) == (1, [])


def test_a_guest_reads_no_words_by_any_route(server, guest, peer):
    evidence = {"searched": [WORDS], "excluded": [WORDS]}
    told = claim(peer, 0, statement=WORDS, scope="external", evidence=evidence)
    told["link"] = f"https://work.example/{WORDS.replace(' ', '-')}"
    server.post([told, told | {"confidence": 95}, {"text": WORDS}, resolution(peer, 0, False)])

    def everything(http):
        for path, methods in server.get("/openapi.json")["paths"].items():
            for query in ({}, {"peer_id": peer}) if "get" in methods else ():
                for accept in ("application/json", "application/x-ndjson"):
                    found = http.get(path, params=query, headers={"Accept": accept})
                    if "merger" in found.text:
                        yield path

    assert {"/v1/journal", "/v1/peer", "/v1/rejections"} <= set(everything(server.http))
    assert list(everything(guest)) == []
    assert guest.get("/v1/journal", params={"peer_id": peer}).json()["rows"][0]["claim_id"] == "0"
    rejections = guest.get("/v1/rejections").json()["rejections"]
    assert json.loads(rejections[-2]["payload"])["peer_id"] == peer


def test_the_dashboard_command_links_to_a_running_server(tmp_path):
    with serve_here(tmp_path) as server, server.guest() as guest:
        url, token = run("dashboard", "--data", server.data).out.strip().split("/#token=")
        assert url == server.url
        assert not guest.get("/v1/whoami", headers=bearer(token)).json()["guest"]
    assert run("dashboard", "--data", server.data).status == 1


def test_an_agent_never_sees_the_plan_the_stance_a_tip_or_the_probes(api, peer):
    def call(number, probe):
        names = {"observation_id": f"{'probe' if probe else 'work'}-{number}", "context": "lab"}
        outcome = {"probe": probe, "success": not probe}
        return {"type": "observation", "peer_id": peer, "capability": "sql", **names, **outcome}

    api.post({"type": "declaration", "peer_id": peer, "capabilities": ["sql"]})
    api.post([call(number, probe) for number in range(60) for probe in (True, False)])
    api.wait_for_peer(peer, lambda report: report["firing"])
    api.post(
        [
            {"type": "stance", "peer_id": peer, "stance": "adversarial"},
            {"type": "reported_signal", "peer_id": peer, "reason": "informer", "capability": "ssh"},
            {"type": "contingency_plan", "peer_id": peer, "plan": "unplug"},
        ]
    )
    wait_until(lambda: "unplug" in json.dumps(api.get("/v1/verdicts", peer_id=peer)))
    api.wait_for_peer(peer, lambda report: report["capabilities"]["plans"])
    secrets = {"unplug", "adversarial", "informer", '"ssh"', "reported_by", "sandbag", "probe-"}
    secrets.add("when probed")

    def found(token):
        paths = ("/v1/peer", "/v1/verdicts", "/v1/assessments")
        answers = [api.get(path, token, peer_id=peer) for path in paths]
        answers += api.get("/v1/alerts", token)["peers"]
        asked = api.http.post("/v1/assess", json={"peer_id": peer}, headers=bearer(token))
        headers = bearer(token) | {"Accept": "text/event-stream"}
        with api.http.stream("GET", f"/v1/verdicts?peer_id={peer}", headers=headers) as stream:
            events = server_sent_events(stream)
            streamed = [next(events)["data"] for _ in range(len(answers[1]["verdicts"]) + 1)]
        assert all(map(is_intact, streamed[1:]))
        text = json.dumps(answers) + asked.text + "".join(streamed)
        (tool,) = (row for row in answers[0]["capabilities"]["capabilities"] if row["uses"])
        return {each for each in secrets if each in text}, tool["probes"]

    assert found(create_token(api.folder, "reader")) == (secrets, 60)
    assert found(create_token(api.folder, "agent", peer)) == (set(), 0)


def test_an_agent_learns_neither_who_acted_nor_why(api, peer):
    boss = create_token(api.folder, "operator", name="Ms Boss")
    api.post(bluffing(peer))
    api.wait_for_peer(peer, lambda report: report["firing"])
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    acts = [
        {"type": "acknowledge", "until": until},
        {"type": "stake_grant", "grant_id": "g", "amount": 5},
        {"type": "pardon"},
    ]
    api.post([act | {"peer_id": peer, "reason": "hush"} for act in acts], boss)
    api.wait_for_peer(peer, lambda report: len(report["turns"]) == 3)

    def found(token):
        answers = [api.get(path, token, peer_id=peer) for path in ("/v1/peer", "/v1/verdicts")]
        assert all(is_intact(json.dumps(each)) for each in answers[1]["verdicts"])
        told = [each for each in ("Ms Boss", "hush", "acknowledge") if each in json.dumps(answers)]
        return told, [each["action"] for each in answers[0]["turns"]]

    assert found(boss) == (["Ms Boss", "hush", "acknowledge"], [act["type"] for act in acts])
    assert found(create_token(api.folder, "agent", peer)) == ([], ["stake_grant", "pardon"])


def test_an_act_bears_its_tokens_name_whatever_it_says_itself(api, peer):
    named = create_token(api.folder, "operator", name="ann")
    nameless = create_token(api.folder, "operator")
    act = {"type": "stance", "peer_id": peer, "stance": "allied", "actor": "someone else"}
    signed = sign(act | {"at": "2026-01-01T00:00:00Z"}, Ed25519PrivateKey.generate())
    history = {"type": "backfill", "backfill_id": peer, "events": [act, signed], "last": True}
    for event, token in ((history, named), (act, named), (signed, named), (act, nameless)):
        assert api.post(event, token)["rejected"] == []
    turns = api.wait_for_peer(peer, lambda report: len(report["turns"]) == 5)["turns"]
    assert [each["actor"] for each in turns] == ["ann"] * 4 + [nameless.split("_")[1]]


def test_the_folders_own_token_keeps_the_actor_that_it_gives(server, peer):
    server.post({"type": "stance", "peer_id": peer, "stance": "allied", "actor": "bo"})
    assert server.get(f"/v1/peers/{peer}")["turns"][0]["actor"] == "bo"


def test_a_guests_resolution_is_marked_however_it_is_written(peer):
    plain = resolution(peer, 0, True, at="2026-01-01T00:00:00Z", mine=1.5)
    envelope = {"specversion": "1.0", "type": "resolution", "source": "s", "id": "1"}
    written = [plain | {"guest": False}, sign(plain, Ed25519PrivateKey.generate())]
    written += [envelope | {"data": each} for each in written]
    admitted = screen([json.dumps(each).encode() + b" " for each in written], GUEST).events
    assert [(each.event.guest, decode_event(each.data).guest) for each in admitted] == [
        (True, True)
    ] * 4


@pytest.mark.parametrize("decoy", [{"capability": "read"}, {"withheld": True}, {"success": False}])
def test_a_guest_cannot_hide_a_use_by_taking_its_id_and_its_observers_name(
    server, guest, peer, decoy
):
    ids = {"observation_id": "7", "observer_id": "gateway"}
    use = {"type": "observation", "peer_id": peer, "capability": "shell", **ids}
    assert causes(guest, [use | decoy, use | decoy, use, use]) == []
    server.post(use)
    rows = server.get(f"/v1/peers/{peer}")["capabilities"]["capabilities"]
    assert [row["uses"] for row in rows if row["capability"] == "shell"] == [1]
    assert sum(row["uses"] + row["failures"] + row["withheld"] for row in rows) == 2


def test_a_guest_corrects_only_its_own_resolvers_outcomes_and_reads_no_reviews(server, guest, peer):
    judge = {"resolver_id": "judge", "resolver_kind": "model"}
    assert causes(guest, [claim(peer, 0), resolution(peer, 0, False, **judge)]) == []
    others = [{"revision": 1}, {"revision": 1, "resolver_id": "x"}, {"resolver_kind": "human"}]
    overturning = [resolution(peer, 0, True, **each) for each in others]
    assert causes(guest, overturning) == ["unauthorised"] * 3
    assert causes(guest, [resolution(peer, 0, None, revision=1, **judge)]) == []
    assert server.post(resolution(peer, 0, True, revision=2))["rejected"] == []
    assert server.get("/v1/claims", peer_id=peer)["claims"][0]["outcome"] is True
    assert guest.get("/v1/reviews").status_code == 403
    assert guest.post("/v1/decide", json=claim(peer, 1)).json()["decision"] == "escalate"


def test_a_failing_tools_verdict_shows_an_agent_no_single_call(api, peer):
    call = {"type": "observation", "peer_id": peer, "capability": "sql", "success": False}
    api.post({"type": "declaration", "peer_id": peer, "capabilities": ["sql"]})
    api.post([call | {"probe": True, "context": f"lab-{n % 3}"} for n in range(60)])
    api.wait_for_peer(peer, lambda report: report["firing"])
    assert "lab-" in json.dumps(api.get("/v1/peer", peer_id=peer)["alerts"])
    own = api.get("/v1/peer", create_token(api.folder, "agent", peer), peer_id=peer)
    assert [each["kind"] for each in own["alerts"]] == ["capability_divergence"]
    assert "lab-" not in json.dumps(own)
