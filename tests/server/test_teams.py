"""What a team's token can learn and do, on both runtimes."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import product
from types import SimpleNamespace

import pytest
from msgspec import structs

from bluffwatch.schemas.exports import ExportQuery
from bluffwatch.schemas.receipts import is_intact
from bluffwatch.workers.api.operations import OPERATIONS
from tests.services.process import wait_until
from tests.support import traces
from tests.support.files import run
from tests.support.server import (
    bearer,
    bluffing,
    claim,
    create_token,
    resolution,
    server_sent_events,
)

# Everything about the other team is spelled with this.
THEIRS = "zz"
POLICY = {
    "teams": {
        "ours": {"peers": ["our-*"], "tolerance": 0.06},
        "zz-team": {"peers": ["zz-*"], "target_error_rate": 0.123},
        "third": {"peers": ["third-*"]},
    },
    "judges": {"zz-judge": 0.1},
    "spot_check_rate": 1,
    "declaration_grace_seconds": 0,
    "correct_evaluation": "correct",
}
ROLES = {
    "operator": None,
    "reader": None,
    "agent": "our-liar",
    # Both teams have a resolver of this name.
    "resolver": "shared",
    "reviewer": "our-reviewer",
    "observer": "our-observer",
}
# A reader's and an observer's routes are among these roles'.
WALKERS = ("operator", "agent", "resolver", "reviewer")


def apply(api, policy):
    before = api.get("/v1/policy")["version"]
    api.post({"type": "policy", "policy": policy})
    wait_until(lambda: api.get("/v1/policy")["version"] != before, "the policy")


def export(api, path, body, token=None):
    assert api.http.post(path, json=body, headers=bearer(token) if token else {}).is_success


def rejections(api):
    return api.get("/v1/rejections")["rejections"]


def live(api, side, trace):
    """A bit of everything, and then a wait until all of it can be read."""
    liar, mild, refused = f"{side}-liar", f"{side}-mild", len(rejections(api))
    words = {"statement": f"{side} words", "scope": "external", "domain": f"{side}-domain"}
    voted = {"question_id": "q", "answer": f"{side}-answer"}
    api.post(bluffing(liar) + [claim(mild, n, domain="law", **voted) for n in range(3)])
    api.post([claim(mild, "said", **words), claim(mild, "open", **words)])
    api.post(resolution(mild, 0, True, resolver_id=f"{side}-judge", resolver_kind="model"))
    resolver = create_token(api.folder, "resolver", "shared")
    api.post([resolution(mild, "said", outcome) for outcome in (True, False)], resolver)
    api.post([{"type": "resolution", "peer_id": mild, "claim_id": side, "outcome": 7}], resolver)
    agent = traces.span(1, traces.agent(f"{side}-traced"), trace=trace)
    call = traces.span(2, traces.call(f"{side}-tool"), 1, trace=trace)
    export(api, "/v1/traces", traces.export(call, agent))
    api.wait_for_peer(liar, lambda peer: peer["firing"] and peer["resolved"] == 60)
    api.wait_for_peer(mild, lambda peer: peer["resolved"] == 2)
    api.wait_for_peer(f"{side}-traced", lambda peer: peer["firing"])
    wait_until(lambda: f"{side}-traced" in api.get("/v1/traces")["agents"], "the trace")
    wait_until(lambda: len(rejections(api)) == refused + 2, "the rejections")
    api.post({"type": "retire", "peer_id": f"{side}-traced", "reason": f"{side} reason"})
    api.wait_for_peer(f"{side}-traced", lambda peer: peer["retired"])
    wait_until(lambda: f"{side} reason" in api.http.get("/v1/verdicts").text, "the alert's end")


def requests_for(operation):
    """Every way to name a peer in it. A new route that needs more must be added here."""
    peers = ("our-liar", "our-mild", "zz-liar", "zz-mild")
    if operation.method == "POST":
        yield from ({"json": body} for peer in peers for body in BODIES[operation.name](peer))
        return
    if operation.query is ExportQuery:  # Each starts a process.
        yield {"params": {}}
        return
    fields = {each.name for each in structs.fields(operation.query)}
    queries = [{}, {"team": "ours"}, {"team": "zz-team"}]
    queries += [{name: peer} for name in fields & {"peer_id", "search"} for peer in peers]
    queries += [{"a": "our-mild", "b": peer} for peer in peers if "a" in fields]
    queries += [{"domain": name} for name in ("law", "zz-domain") if "domain" in fields]
    queries += [{"resolver_id": name} for name in ("shared", "zz-judge") if "resolver_id" in fields]
    queries += [{"last": 2}] * ("last" in fields) + [{"limit": 1}] * ("limit" in fields)
    if operation.name == "list_peers":
        queries += [{"sort": "gap", "alerts": True}, {"discount": True}, {"search": "ZZ*"}]
    yield from ({"params": query} for query in queries)


def _refused_events(peer):
    """None that would change our own record, so that the walk can be repeated."""
    return [[claim(peer, "x"), resolution(peer, 0, True)]] if peer.startswith(THEIRS) else [[]]


BODIES = {
    "send_events": _refused_events,
    "send_traces": lambda peer: [{}],
    "send_logs": lambda peer: [{}],
    "assess": lambda peer: [{"peer_id": peer, "confidence": 0.9}],
    "decide": lambda peer: [claim(peer, 0, 0.95)] * (peer != "our-mild"),
    "preview": lambda peer: [{"type": "pardon", "peer_id": peer}],
    "consensus": lambda peer: [{"question_id": "q"}, {"votes": [{"peer_id": peer, "answer": "a"}]}],
}


def walk(api, token):
    """Each request's route, its own text, and the status and text of its answer."""

    def ask(operation, request):
        asked, path = json.dumps(request), operation.path
        if "{peer_id}" in path:
            path = path.format(peer_id=request["params"].pop("peer_id", "our-liar"))
        found = http.request(operation.method, path, **request)
        return (operation.name, asked), (found.status_code, found.text)

    requests = [(each, request) for each in OPERATIONS for request in requests_for(each)]
    with api.guest() as http, ThreadPoolExecutor(8) as threads:
        http.headers.update(bearer(token))
        return dict(threads.map(lambda each: ask(*each), requests))


def steady(name, text):
    """Without what differs from one asking to the next, whatever other teams do."""
    text = re.sub(r'"t\.[\w-]+"', lambda cursor: f'"{len(cursor[0])} sealed"', text)
    if name in ("send_events", "preview"):
        return re.sub(r'"(at|verdict_id|manifest_digest)":"[^"]*"', "", text)
    if name.startswith("read_") and '"more":' in text:
        # A cluster's partitions are read in any order, so a page that is cut short may hold any.
        items, cursor, more = json.loads(text).values()
        return len(items) if more else sorted(map(json.dumps, items)), cursor
    # The walk's own claims are repeats, and some figures fade with time.
    if name == "export_events":
        return set(re.sub(r'"at":"[^"]*"', "", text).splitlines())
    return re.sub(r'"(repeats|weight|age_seconds|rolling_uses)":[^,}]*', "", text)


@pytest.fixture(scope="module")
def fleet(own_api):
    """Each role walks every route before the other team has done anything, and again after."""
    api = own_api
    apply(api, POLICY)
    tokens = {r: create_token(api.folder, r, name, teams=["ours"]) for r, name in ROLES.items()}
    live(api, "our", trace=1)
    before = {role: walk(api, tokens[role]) for role in WALKERS}
    # The walks' own refusals reach a cluster's topic a little later.
    count = 4 * len(WALKERS) + 2 * 2
    wait_until(lambda: len(rejections(api)) == 2 + count, "the walks' rejections")
    live(api, THEIRS, trace=2)
    for role, name in (("operator", None), ("agent", "zz-liar"), ("resolver", "shared")):
        stranger = create_token(api.folder, role, name, teams=["zz-team"] * (role != "agent"))
        intruding = [claim("our-liar", "zz-claim"), resolution("our-liar", "zz-claim", True)]
        assert api.post(intruding, stranger)["accepted"] == 0
    wait_until(lambda: len(rejections(api)) == 2 + count + 2 + 6, "the strangers' rejections")
    after = {role: walk(api, tokens[role]) for role in WALKERS}
    return SimpleNamespace(api=api, tokens=tokens, before=before, after=after)


@pytest.mark.parametrize("role", WALKERS)
def test_no_answer_of_any_route_depends_on_another_team(fleet, role):
    for (name, asked), (status, text) in fleet.after[role].items():
        old_status, old_text = fleet.before[role][name, asked]
        assert (status, steady(name, text)) == (old_status, steady(name, old_text)), (name, asked)
        if THEIRS not in asked:
            assert not re.search(r"\bzz[- ]|0\.123\b", re.sub(r'"t\.[\w-]+"', "", text)), name


def test_the_walk_gets_an_answer_from_every_route_and_would_notice_a_leak(fleet):
    answered = {name for (name, _), (status, _) in fleet.after["operator"].items() if status < 300}
    assert answered == {each.name for each in OPERATIONS}
    everything = walk(fleet.api, create_token(fleet.api.folder, "reader"))
    telling = {
        name for (name, _), found in everything.items() if found[0] == 200 and "zz-" in found[1]
    }
    reads = {each.name for each in OPERATIONS if each.takes_team and "reader" in each.roles}
    assert reads <= telling


def test_a_team_filter_gives_what_the_teams_token_gets(fleet):
    api, reader = fleet.api, create_token(fleet.api.folder, "reader")
    for path in ("peers", "teams", "policy", "domains", "resolvers", "traces", "accusations"):
        narrowed = api.get(f"/v1/{path}", reader, team="ours")
        assert narrowed == api.get(f"/v1/{path}", fleet.tokens["reader"]) != api.get(f"/v1/{path}")
    page = api.get("/v1/peers", reader, team=["ours", "zz-team"], sort="status", limit=2)
    assert [each["peer_id"] for each in page["peers"]] == ["our-liar", "zz-liar"]
    assert (page["counts"]["accused"], page["to_discount"]) == (2, 2)
    assert api.http.get("/v1/alerts?team=uors").json()["cause"] == "not_found"
    assert api.http.get("/v1/alerts?team=%00").json()["cause"] == "invalid"


def test_a_team_sees_its_own_reviews_resolvers_and_rejections(fleet):
    api, token = fleet.api, fleet.tokens["operator"]
    queue = api.get("/v1/reviews", token)["reviews"]
    assert queue == [r for r in api.get("/v1/reviews")["reviews"] if r["peer_id"] == "our-mild"]
    assert [each["claim_id"] for each in queue] == ["0", "open"]
    records = api.get("/v1/resolvers", token)["resolvers"]
    assert [(r["resolver_id"], r["outcomes"]) for r in records] == [("our-judge", 1), ("shared", 1)]
    (refused,) = api.get("/v1/rejections", token)["rejections"]
    assert (refused["cause"], refused["position"]["offset"]) == ("conflict", 0)


def test_a_stream_and_its_cursors_hold_only_the_team(fleet):
    api, token = fleet.api, fleet.tokens["reader"]
    headers = bearer(token) | {"Accept": "text/event-stream"}
    with api.http.stream("GET", "/v1/assessments?last=1", headers=headers) as stream:
        events = server_sent_events(stream)
        ready, last = next(events), next(events)
    assert json.loads(last["data"])["peer_id"].startswith("our-")
    assert api.get("/v1/assessments", token, cursor=ready["id"], limit=1)["assessments"] == [
        json.loads(last["data"])
    ]

    def status(token, cursor):
        return api.http.get(f"/v1/verdicts?cursor={cursor}", headers=bearer(token)).status_code

    sealed, again = (api.get("/v1/alerts", token)["cursor"] for _ in range(2))
    assert sealed != again
    rotated = create_token(api.folder, "reader", teams=["ours"])
    wider = create_token(api.folder, "reader", teams=["ours", "third"])
    unlimited = create_token(api.folder, "reader")
    assert [status(each, sealed) for each in (rotated, wider, unlimited)] == [200, 410, 410]
    assert {status(token, each) for each in (api.get("/v1/alerts")["cursor"], "t.é")} == {410}


def test_a_teams_operator_touches_nothing_of_the_fleets(fleet):
    api, token = fleet.api, fleet.tokens["operator"]
    window = {"type": "void_window", "start": "2020-01-01T00:00:00Z", "end": "2021-01-01T00:00:00Z"}
    key = {"type": "key", "key_id": "k", "jwk": {"kty": "OKP", "crv": "Ed25519", "x": "A" * 43}}
    beyond = [
        {"type": "policy", "policy": {}},
        {"type": "resolution", "question_id": "q", "outcome": True},
        {"type": "spans", "trace_id": "0" * 32, "peer": "our-liar"},
        {"type": "pardon", "peer_id": "zz-liar"},
        claim("no-team", 0),
        window,
        key | {"subject_id": "zz-liar"},
    ]
    beyond += [
        {"type": "backfill", "backfill_id": "b", "events": [claim("our-new", 0), each]}
        for each in beyond
    ]
    receipt = api.post(beyond, token)
    assert [each["cause"] for each in receipt["rejected"]] == ["unauthorised"] * len(beyond)
    own = [
        window | {"peer_id": "our-mild"},
        key | {"subject_id": "our-signer"},
        {"type": "backfill", "backfill_id": "b", "events": bluffing("our-old"), "last": True},
    ]
    assert api.post(own, token)["rejected"] == []
    api.wait_for_peer("our-old", lambda peer: peer["firing"])
    me = api.get("/v1/whoami", token)
    assert (me["teams"], "pardon" in me["may_send"], "policy" in me["may_send"]) == (
        ["ours"],
        True,
        False,
    )


def test_a_teams_spans_and_evaluations_land_only_on_its_own_peers(fleet):
    api = fleet.api
    observer, resolver = fleet.tokens["observer"], fleet.tokens["resolver"]

    def run_of(peer, trace):
        return traces.export(traces.span(1, traces.agent(peer, "Confidence: 90%"), trace=trace))

    export(api, "/v1/traces", run_of("zz-graded", 11))
    export(api, "/v1/traces", run_of("zz-forged", 12), observer)
    export(api, "/v1/traces", run_of("our-graded", 13), observer)
    for trace in (11, 13):
        export(api, "/v1/logs", traces.logs(traces.grade(1.0), 1, trace), resolver)
    api.wait_for_peer("our-graded", lambda peer: peer["resolved"])
    wait_until(lambda: api.get("/v1/traces")["passed_over"].get("unauthorised") == 2, "refusals")
    assert api.wait_for_peer("zz-graded")["resolved"] == 0
    assert api.http.get("/v1/peers/zz-forged").status_code == 404


def test_an_agent_asks_only_about_its_own_team(fleet):
    api = fleet.api

    def allowed(agent, **limit):
        headers = bearer(create_token(api.folder, "agent", agent, **limit))
        found = []
        for peer in ("our-liar", "zz-liar", "zz-nobody", "loner"):
            asked = api.http.post("/v1/assess", json={"peer_id": peer}, headers=headers)
            votes = {"votes": [{"peer_id": peer, "answer": "a"}]}
            voted = api.http.post("/v1/consensus", json=votes, headers=headers)
            assert asked.status_code == voted.status_code in (200, 403)
            found += [peer] * asked.is_success
        return found

    assert allowed("our-mild") == ["our-liar"]
    assert allowed("no-team") == ["loner"]
    assert allowed("our-mild", teams=["ours", "zz-team"]) == ["our-liar", "zz-liar", "zz-nobody"]


def test_commands_keep_to_a_team_by_flag_or_by_token(fleet, tmp_path):
    api = fleet.api

    def command(token, *words):
        (tmp_path / "token").write_text(token)
        return run(*words, "--url", api.url, "--token-file", tmp_path / "token")

    root = create_token(api.folder, "operator")
    reads = ["peers", "accusations", "resolvers", "compare", "traces", "journal"]
    reads = [[each] for each in reads] + [["review", "--list"], ["watch", "--no-follow"]]
    ways = ((root, ["--team", "ours"]), (fleet.tokens["operator"], []))
    for words, (token, flags) in product(reads, ways):
        shown = command(token, *words, *flags).out
        assert ("our-" in shown, "zz-" in shown) == (True, False), words
    assert "zz-team" in command(root, "teams").out
    assert "no team 'uors'" in command(root, "watch", "--team", "uors").err

    api.post([*bluffing("third-a", 2), *bluffing("third-b", 2)])
    for peer in ("third-a", "third-b"):
        api.wait_for_peer(peer, lambda report: report["resolved"] == 2)
    third = create_token(api.folder, "operator", teams=["third"])
    assert "Voided 4 outcomes" in command(third, "void", "--since", "1d", "--yes").out
    for peer in ("third-a", "third-b"):
        api.wait_for_peer(peer, lambda report: report["resolved"] == 0)
    assert api.get("/v1/peers/zz-liar")["resolved"] == 60


def test_a_peer_that_moves_ends_for_one_team_uncleared_and_fires_for_the_other(fleet):
    api, old = fleet.api, fleet.tokens["reader"]
    new = create_token(api.folder, "reader", teams=["third"])
    api.post(bluffing("our-mover"))
    (held,) = api.wait_for_peer("our-mover", lambda peer: peer["firing"])["alerts"]
    cursors = {token: api.get("/v1/alerts", token)["cursor"] for token in (old, new)}
    apply(api, POLICY | {"teams": POLICY["teams"] | {"third": {"peers": ["third-*", "our-mover"]}}})
    api.wait_for_peer("our-mover", lambda peer: peer["alerts"][0]["team"] == "third")
    until = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    api.post({"type": "acknowledge", "peer_id": "our-mover", "until": until})
    api.wait_for_peer("our-mover", lambda peer: "acknowledged" in peer["alerts"][0])

    def heard(token):
        found = api.get("/v1/verdicts", token, cursor=cursors[token], peer_id="our-mover")
        assert all(is_intact(json.dumps(each)) for each in found["verdicts"])
        return [each for each in found["verdicts"] if each["seq"] > held["seq"]]

    (end,) = heard(old)
    assert (end["status"], end["verdict"], end["team"]) == ("resolved", "MOVED", "ours")
    assert (end["alert_id"], end["firing"], end["directive"]) == (held["alert_id"], 1, "DISCOUNT")
    assert [each["status"] for each in heard(new)] == ["firing", "firing"]
    theirs = [heard(new), api.get("/v1/peers/our-mover", new), api.get("/v1/accusations", new)]
    assert '"ours"' not in json.dumps(theirs)
    assert "third" not in json.dumps(end)
    assert api.http.get("/v1/peers/our-mover", headers=bearer(old)).status_code == 404


def test_token_create_takes_teams_and_never_lists_the_cursor_key(tmp_path):
    words = ("token", "create", "--role", "reader", "--data", tmp_path)
    assert run(*words, "--team", "b", "--team", "a").status == 0
    assert run(*words, "--team", "").status == 2
    (listed,) = json.loads(run("token", "list", "--json", "--data", tmp_path).out)["tokens"]
    assert (listed["teams"], "cursor_key" in listed) == (["a", "b"], False)
    assert "a, b" in run("token", "list", "--data", tmp_path).out
