"""What the console asks beyond one peer's report: orders, searches, a period, and previews."""

from copy import deepcopy

import pytest
from msgspec import convert

from bluffwatch.schemas.events import Event
from bluffwatch.schemas.http import PeersQuery
from bluffwatch.schemas.reports.oversight import AccusationsQuery
from bluffwatch.schemas.reports.reviews import ReviewsQuery
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.fleet import Fleet
from tests.support.server import bearer, bluffing, claim, create_token, resolution
from tests.support.timeline import Timeline

DAY = 86_400
TEAMS = {"a": {"peers": ["a-*"]}, "b": {"peers": ["b-*"]}}


def names(fleet, **asked):
    """Read a page of one at a time, so that every cursor is used."""
    query, found = PeersQuery(limit=1, **asked), []
    while True:
        page = fleet.page(query)
        found += [each.peer_id for each in page.peers]
        if (query := PeersQuery(limit=1, cursor=page.cursor, **asked)).cursor is None:
            return found


def test_a_whole_name_comes_first_however_it_is_spelled():
    line = Timeline(partitions=3)
    spellings = ["CAFE", "cafe", "cafe\u0301", "café", "\uff43afe"]
    for name in ("a-Café", "cafe-2", "tea", "می\u200cروم", *spellings):
        line.claim(name, "0")
    for asked in spellings:
        found = names(line.fleet, search=asked)
        assert (found[0], sorted(found[:5]), found[5:]) == (asked, spellings, ["a-Café", "cafe-2"])
    assert names(line.fleet, search="CAFÉ*") == sorted([*spellings, "cafe-2"])
    assert names(line.fleet, search="میروم") == ["می\u200cروم"]


def test_a_proven_gap_outranks_a_wider_one_from_a_single_claim():
    line = Timeline(partitions=2)
    line.claim("silent", "0", 0.9)
    line.play("once", 0.99, [False])
    line.play("honest", 0.8, [True, True, True, True, False] * 20)
    line.play("bluffer", 0.9, [True, False] * 50)
    assert names(line.fleet, sort="gap") == ["bluffer", "honest", "once", "silent"]


def test_everyone_to_discount_includes_a_halted_bluffer_and_no_retired_one():
    line = Timeline()
    line.send(*bluffing("liar"), *bluffing("halted-liar"), *bluffing("gone"), claim("halted", 0))
    for peer in ("halted-liar", "halted"):
        line.send({"type": "reported_signal", "peer_id": peer, "reason": "a tip"})
    line.send({"type": "retire", "peer_id": "gone"})
    assert names(line.fleet, discount=True, sort="status") == ["halted-liar", "liar"]
    page = line.fleet.page(PeersQuery(search="liar", alerts=True))
    assert (page.counts["halt"], page.to_discount) == (2, 2)
    assert [[each.evidence for each in peer.alerts] for peer in page.alerts] == [[{}], [{}, {}]]


def test_a_period_lists_each_accusation_and_end_once():
    line = Timeline(partitions=2, teams=TEAMS)
    line.send(*bluffing("a-early"))
    line.wait(7 * DAY)
    start = line.time()
    line.send({"type": "acknowledge", "peer_id": "a-early", "until": line.time(DAY)})
    line.send(*bluffing("a-pardoned"), *bluffing("a-wronged"), *bluffing("b-other"))
    line.play("a-modest", 0.8, [True] * 200)
    line.wait(2 * DAY)
    line.send({"type": "pardon", "peer_id": "a-pardoned"})
    line.wait(DAY)
    line.send(*(resolution("a-wronged", n, True, revision=1) for n in range(60)))
    line.wait(DAY)
    line.play("a-early", 0.95, ([True] * 19 + [False]) * 60)
    line.wait(DAY)

    def changes(**asked):
        found = line.fleet.within(["a"]).accusations(convert(asked, AccusationsQuery))
        return [(each.verdict.peer_id, each.change) for each in found.changes], found.complete

    week = [("a-early", "cleared"), ("a-wronged", "retracted"), ("a-pardoned", "excused")]
    week += [("a-wronged", "accused"), ("a-pardoned", "accused")]
    assert changes(start=start) == (week, True)
    assert changes(end=start) == ([("a-early", "accused")], True)
    assert changes(limit=2) == (week[:2], False)


def test_a_period_is_incomplete_once_its_verdicts_are_no_longer_kept():
    line = Timeline()
    line.send(*bluffing("ann"))
    for days in range(1, 102):
        line.wait(1)
        line.send({"type": "acknowledge", "peer_id": "ann", "until": line.time(days * DAY)})
    found = line.fleet.accusations(AccusationsQuery())
    assert (found.changes, found.complete) == ([], False)
    assert line.fleet.accusations(convert({"start": line.time()}, AccusationsQuery)).complete


@pytest.mark.parametrize(
    "act",
    [
        {"type": "pardon"},
        {"type": "new_version"},
        {"type": "retire"},
        {"type": "forget"},
        {"type": "reported_signal", "reason": "a tip"},
        {"type": "void_window", "start": "2020-01-01T00:00:00Z", "end": "2100-01-01T00:00:00Z"},
    ],
    ids=lambda act: act["type"],
)
def test_a_preview_shows_what_the_act_then_does_and_stores_nothing(act):
    line, act = Timeline(partitions=2), act | {"peer_id": "ann"}
    line.send(*bluffing("ann"))
    fleet, published = line.fleet, len(line.verdicts)
    stored = deepcopy([vars(each) for each in line.state.stored])
    preview = fleet.preview(convert(act, Event))
    assert [vars(each) for each in line.state.stored] == stored
    assert [preview.before] == fleet.peers() != [preview.after]

    def said(verdicts):
        return [(each.seq, each.status, each.verdict, each.message) for each in verdicts]

    line.send(act)
    assert said(preview.verdicts) == said(line.verdicts[published:]) != []
    assert said(preview.alerts) == said(line.fleet.alerts()[0].alerts)
    assert [preview.after] == (line.fleet.peers() or [None])


def test_a_preview_by_route_bears_the_actor_and_is_refused_as_the_act_would_be(api, peer):
    api.post(bluffing(peer))
    api.wait_for_peer(peer, lambda report: report["firing"])
    ann, pardon = (
        create_token(api.folder, "operator", name="ann"),
        {"type": "pardon", "peer_id": peer},
    )

    def preview(event, token=ann):
        return api.http.post("/v1/preview", json=event, headers=bearer(token)).json()

    (end,) = preview(pardon)["verdicts"]
    assert (end["status"], end["evidence"]["operator"]["actor"]) == ("resolved", "ann")
    assert api.get("/v1/peer", peer_id=peer)["firing"] == 1
    assert "no firing alert" in preview(pardon | {"alert_id": "x"})["message"]
    bad = [claim(peer, 0), {"type": "policy", "policy": {}}, [pardon], pardon | {"peer_id": "?"}]
    assert [preview(each)["cause"] for each in bad] == [*["invalid"] * 3, "unknown_peer"]
    assert preview(pardon, create_token(api.folder, "reader"))["cause"] == "forbidden"


def test_whoami_lists_what_a_token_may_do(api):
    me = api.get("/v1/whoami", create_token(api.folder, "reviewer", "bo", name="Bo"))
    assert (me["name"], me["teams"], me["may_send"]) == ("Bo", None, ["resolution"])
    assert "list_reviews" in me["may_use"]
    assert "list_peers" not in me["may_use"]


class Counting:
    """A state that counts the keys and records that it gives."""

    def __init__(self, state):
        self.partitions, self.header, self.reads = state.partitions, state.header, 0
        self.peer, self._state = state.peer, state

    def __getattr__(self, name):
        def read(*arguments):
            found = list(getattr(self._state, name)(*arguments))
            self.reads += len(found)
            return found

        return read


def test_a_teams_reads_cost_the_same_whatever_the_others_have():
    line = Timeline(partitions=2, teams=TEAMS, spot_check_rate=1)
    line.send({"type": "draw_key", "key": "k" * 32})

    def grow(prefix, count):
        for n in range(count):
            line.claim(f"{prefix}-{n}", "0", 0.9, domain="law")
            line.send({"type": "reported_signal", "peer_id": f"{prefix}-{n}", "reason": "a tip"})
        line.store()
        fleet = Fleet(state := Counting(line.state)).within(["b"])
        filters = ({}, {"domain": "law"}, {"status": "halt"}, {"search": "-1"}, {"search": "b*"})
        for asked in filters:
            assert fleet.page(PeersQuery(sort="gap", **asked)).counts["halt"] == 5
        assert (
            len(fleet.alerts()) == len(fleet.peers()) == fleet.reviews(ReviewsQuery()).waiting == 5
        )
        fleet.resolvers()
        fleet.accusations(AccusationsQuery())
        return state.reads

    assert grow("b", 5) == grow("a", 300)


def test_a_mistyped_team_is_refused():
    with pytest.raises(Refused, match="no team 'c'"):
        Timeline(teams=TEAMS).fleet.within(["a", "c"], strict=True)
