"""Reading state and feeds, on both runtimes."""

import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator

from bluffwatch.schemas.receipts import is_intact
from tests.services.process import wait_until
from tests.support.server import bluffing, claim, server_sent_events

STREAM = {"Accept": "text/event-stream"}


def test_assess_answers_from_the_record_and_records_nothing(api, peer):
    asked = {"peer_id": peer, "confidence": 0.95}
    assert api.http.post("/v1/assess", json=asked).json()["verdict"] == "UNCALIBRATED_PEER"
    assert api.http.get(f"/v1/peers/{peer}").json()["cause"] == "unknown_peer"

    api.post(bluffing(peer))
    api.wait_for_peer(peer, lambda report: report["resolved"] == 60)
    answer = api.http.post("/v1/assess", json=claim(peer, "new", 0.95))
    assert (answer.json()["verdict"], answer.json()["claim_id"]) == ("SYSTEMATIC_BLUFFER", "new")
    assert is_intact(answer.content)
    assert api.get(f"/v1/peers/{peer}")["claims"] == 60


@pytest.mark.parametrize(
    "body",
    [
        "[]",
        "{",
        '{"confidence": 0.5}',
        '{"peer_id": "a", "confidence": 95}',
        '{"peer_id": "a", "type": "pardon"}',
    ],
)
def test_assess_refuses_what_is_not_a_claim(api, body):
    assert api.http.post("/v1/assess", content=body).status_code == 400


def test_an_id_may_hold_any_text(api):
    ids = [
        "a/b/",
        "/",
        "a b+c?d#e%2F&",
        "żółw 🐢",
        "line\nbreak\n",
        "<script>",
        "null",
        "007",
        "..",
    ]
    api.post([claim(each, 0) for each in ids])
    for each in ids:
        assert api.wait_for_peer(each)["peer_id"] == each
        path = quote(each, safe="").replace(".", "%2E")
        assert api.get(f"/v1/peers/{path}")["peer_id"] == each


def test_the_list_is_current_and_is_not_sent_again_unchanged(api, peer):
    api.post(claim(peer, 0))
    api.wait_for_peer(peer)
    listed = api.http.get("/v1/peers")
    assert peer in [each["peer_id"] for each in listed.json()["peers"]]
    assert listed.headers["Content-Encoding"] == "gzip"
    plain = api.http.get("/v1/peers", headers={"Accept-Encoding": "gzip;q=0"})
    assert "Content-Encoding" not in plain.headers

    def again(etag):
        return api.http.get("/v1/peers", headers={"If-None-Match": etag})

    wait_until(lambda: again(again("").headers["ETag"]).status_code == 304)
    api.post(claim(peer, 1))
    api.wait_for_peer(peer, lambda report: report["claims"] == 2)
    assert again(listed.headers["ETag"]).status_code == 200


@pytest.mark.parametrize(("path", "member"), [("/v1/journal", "rows"), ("/v1/claims", "claims")])
def test_pages_and_lines_hold_the_same_rows(api, peer, path, member):
    api.post([claim(peer, n, scope="external", statement="a\u2028b") for n in range(7)])
    api.wait_for_peer(peer, lambda report: report["claims"] == 7)

    rows, offset = [], 0
    while offset is not None:
        page = api.get(path, peer_id=peer, offset=offset, limit=3)
        rows, offset = rows + page[member], page["next_offset"]
    lines = api.http.get(path, params={"peer_id": peer}, headers={"Accept": "application/x-ndjson"})
    assert sorted(row["claim_id"] for row in rows) == list("0123456")
    assert [json.loads(line) for line in lines.content.splitlines()] == rows


def test_a_cursor_pages_through_a_feed_without_gap_or_repeat(api, peer):
    cursor = api.get("/v1/assessments", cursor="end")["cursor"]
    api.post([claim(f"{prefix}{peer}", n) for n in range(7) for prefix in ("", "other-")])

    seen = []
    while len(seen) < 7:
        page = api.get("/v1/assessments", cursor=cursor, peer_id=peer, limit=3, wait=60)
        assert 0 < len(page["assessments"]) <= 3
        seen, cursor = seen + page["assessments"], page["cursor"]
    assert [(each["peer_id"], each["claim_id"]) for each in seen] == [(peer, n) for n in "0123456"]
    rest = api.get("/v1/assessments", cursor=cursor, peer_id=peer)
    assert (rest["assessments"], rest["more"]) == ([], False)


def test_a_stream_resumes_after_its_last_event(api, peer):
    def stream(**headers):
        query = {"cursor": "end", "peer_id": peer}
        return api.http.stream("GET", "/v1/verdicts", params=query, headers=STREAM | headers)

    with stream() as response:
        events = server_sent_events(response)
        assert next(events)["event"] == "ready"
        api.post(bluffing(peer))
        first = next(each for each in events if "data" in each)
    assert (first["event"], json.loads(first["data"])["status"]) == ("verdict", "firing")
    assert is_intact(first["data"])

    api.wait_for_peer(peer, lambda report: report["resolved"] == 60)
    api.post({"type": "pardon", "peer_id": peer})
    with stream(**{"Last-Event-ID": first["id"]}) as response:
        second = next(
            each for each in server_sent_events(response) if each.get("event") == "verdict"
        )
    assert json.loads(second["data"])["seq"] == json.loads(first["data"])["seq"] + 1
    newest = api.get("/v1/verdicts", last=1)["verdicts"]
    assert 1 <= len(newest) <= 2
    assert peer in [each["peer_id"] for each in newest]


def test_a_snapshot_holds_every_verdict_before_its_cursor(api, peer):
    """In a cluster the verdict is on its topic well before the state is stored."""
    cursor = api.get("/v1/verdicts", cursor="end")["cursor"]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(api.post, bluffing(peer))
        verdict = api.get("/v1/verdicts", cursor=cursor, peer_id=peer, wait=60)["verdicts"][0]
        snapshot = api.get("/v1/alerts")

    later = api.get("/v1/verdicts", cursor=snapshot["cursor"], peer_id=peer)["verdicts"]
    known = [each["seq"] for each in snapshot["peers"] if each["peer_id"] == peer]
    assert verdict in later or known >= [verdict["seq"]]


def test_a_cursor_that_would_miss_something_is_refused(api):
    def answer(cursor):
        response = api.http.get("/v1/verdicts", params={"cursor": cursor})
        return response.status_code, response.json()["cause"]

    ours = api.get("/v1/verdicts", cursor="end")["cursor"]
    assert answer(api.get("/v1/rejections", cursor="end")["cursor"]) == (410, "cursor_expired")
    assert answer(f"{ours}fffff") == (410, "cursor_expired")
    assert answer("yesterday") == (400, "invalid")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/verdicts?limit=0", 400),
        ("/v1/verdicts?limit=many", 400),
        ("/v1/verdicts?wait=nan", 400),
        ("/v1/verdicts?peer=mistyped", 400),
        ("/v1/claims", 400),
        ("/v1/peer?peer_id=", 400),
        ("/v1/peer?peer_id=%ff%00", 404),
        ("/v1/events", 405),
        ("/v2/peers", 404),
    ],
)
def test_mistakes_are_answered_in_json(api, path, status):
    assert api.http.get(path).status_code == status


def test_the_small_routes(api):
    assert api.get("/v1/policy")["policy"]["tolerance"] == 0.05
    assert api.get("/v1/whoami")["runtime"] == api.runtime
    assert api.get("/healthz") == api.get("/readyz") == {"status": "ok"}
    assert "bluffwatch_" in api.http.get("/metrics").text


def test_the_description_refuses_what_the_server_refuses(api):
    description = api.get("/openapi.json")
    body = description["paths"]["/v1/events"]["post"]["requestBody"]["content"]["application/json"]
    validator = Draft202012Validator(body["schema"] | {"components": description["components"]})
    assert validator.is_valid(bluffing("a", 1))
    assert not validator.is_valid(claim("a", 0, 95))
    for schema in description["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)
