"""`export --url`, on both runtimes."""

import json

from tests.support.files import run
from tests.support.server import bearer, claim, create_token, resolution

TEAMS = {"search": {"peers": ["s-*"]}, "pay": {"peers": ["p-*"]}}


def settle(api, claim_id, *peers):
    for peer_id in peers:
        made = claim(peer_id, claim_id, statement="private words", tags={"tier": 2})
        api.post([made, resolution(peer_id, claim_id, True)])
    for peer_id in peers:
        api.wait_for_peer(peer_id, lambda peer: peer["resolved"] == claim_id)


def test_each_token_exports_what_it_may_see_and_goes_on_from_its_cursor(own_api, tmp_path):
    api, policy = own_api, {"teams": TEAMS, "spot_check_rate": 0.5}
    api.post([{"type": "policy", "policy": policy}])
    settle(api, 1, "s-1", "p-1")
    reader = create_token(api.folder, "reader", teams=["search"])
    boss = create_token(api.folder, "operator", name="bo")
    api.post([{"type": "retire", "peer_id": "p-1", "reason": "done"}], boss)

    def export(token, *flags, status=0):
        done = run("export", *flags, "--url", api.url, "--token", token)
        assert done.status == status, done.err
        return done.err if status else done.out

    def rows():
        lines = export(reader, "--claims", "--cursor-file", tmp_path / "cursor").splitlines()
        return [(row["peer_id"], row["claim_id"], row["tags"]) for row in map(json.loads, lines)]

    assert rows() == [("s-1", "1", {"tier": 2})]
    events = export(boss)
    assert "private words" in events and '"actor":"bo","reason":"done"' in events
    assert "draw_key" not in events

    api.post([{"type": "policy", "policy": policy | {"store_statements": False}}])
    settle(api, 2, "s-1", "p-1")
    assert rows() == [("s-1", "2", {"tier": 2})]
    events = export(boss, "--team", "pay")
    assert ("p-1" in events, "s-1" in events, "private words" in events) == (True, False, False)

    assert "403" in export(reader, status=1)
    for cursor, status in (("start", 400), ("0123456789ab-fffff", 410)):
        answer = api.http.get("/v1/export/claims", params={"cursor": cursor}, headers=bearer(boss))
        assert answer.status_code == status
