"""What each sort of endpoint is sent about teams and acknowledgements, from a real fold."""

import json
from dataclasses import replace

import pytest

from bluffwatch.schemas.receipts import is_intact
from bluffwatch.workers.notify.endpoints import Deployment, endpoint_of
from bluffwatch.workers.notify.messages import read_notice, request_for
from bluffwatch.workers.notify.outbox import Outbox, open_database
from tests.support.ops import SECRET, bluffer
from tests.support.timeline import DAY, Timeline

SLACK = {"format": "slack"}
PAGERDUTY = {"format": "pagerduty", "routing_key": "k" * 32}


class Listener:
    """An endpoint, and what it has been sent since it was last asked."""

    def __init__(self, line, db, name, settings):
        table = {"url": "https://hooks.example", "secret": SECRET, **settings}
        self.endpoint = replace(endpoint_of(name, table), deployment=Deployment("prod"))
        self.line, self.outbox, self.bodies = line, Outbox(db, self.endpoint), []

    def news(self):
        published = (each for _, each in self.line.published if b'"verdict_id"' in each)
        self.outbox.take([(read_notice(each), each) for each in published], "cursor")
        before = len(self.bodies)
        while queued := self.outbox.next():
            body, _ = request_for(self.endpoint, queued.verdict, queued.step)
            assert is_intact(queued.verdict)
            self.bodies.append(json.loads(body))
            self.outbox.delivered(queued)
        return [
            each.get("type") or each.get("event_action") or each["text"].split()[0]
            for each in self.bodies[before:]
        ]


@pytest.fixture
def line():
    line = Timeline()
    put_in(line, "search")
    for events in bluffer("ann"):
        line.send(*events)
    return line


@pytest.fixture
def listen(line, tmp_path):
    with open_database(tmp_path / "state.db") as db:
        yield lambda *tables: [
            Listener(line, db, str(number), table) for number, table in enumerate(tables)
        ]


def put_in(line, team):
    line.send({"type": "policy", "policy": {"teams": {team: {"peers": ["ann"]}}}})
    line.wait(1)


def act(line, kind, **fields):
    line.send({"type": kind, "peer_id": "ann", "actor": "bo", **fields})


def news(listeners):
    return [each.news() for each in listeners]


def test_an_acknowledgement_pages_nobody_and_its_end_pages_again(line, listen):
    listeners = hook, _, chat, pager = listen({}, {"acknowledgements": True}, SLACK, PAGERDUTY)
    assert news(listeners) == [["verdict.firing"], ["verdict.firing"], ["CRITICAL"], ["trigger"]]
    assert chat.bodies[0]["text"].startswith("CRITICAL in prod for team search: ")
    assert pager.bodies[0]["payload"]["group"] == hook.bodies[0]["data"]["team"] == "search"

    act(line, "acknowledge", until=line.time(DAY), reason="known <!channel>")
    assert news(listeners) == [[], ["verdict.acknowledged"], ["ACKNOWLEDGED"], ["acknowledge"]]
    assert "until 2026-01-02 00:00 UTC by bo: known &lt;!channel&gt;" in chat.bodies[-1]["text"]

    line.wait(DAY)
    again = [["verdict.firing"], ["verdict.firing"], ["CRITICAL"], ["resolve", "trigger"]]
    assert news(listeners) == again
    assert len({each["dedup_key"] for each in pager.bodies}) == 1

    act(line, "acknowledge", until=line.time(DAY))
    news(listeners)
    act(line, "acknowledge", until=line.time(-1), reason="my mistake")
    assert news(listeners) == again
    assert "taken back by bo: my mistake" in pager.bodies[-1]["payload"]["summary"]

    act(line, "acknowledge", until=line.time(DAY))
    news(listeners)
    act(line, "pardon", reason="retrained")
    ends = [["verdict.resolved"], ["verdict.resolved"], ["RESOLVED"], ["resolve"]]
    assert news(listeners) == ends
    assert "After the pardon by bo: retrained" in chat.bodies[-1]["text"]


def test_a_program_learns_of_an_acknowledged_alert_and_its_changes_and_people_do_not(line, listen):
    act(line, "pardon")
    act(line, "reported_signal", reason="seen")
    act(line, "acknowledge", until=line.time(DAY))
    del line.published[:-1]
    listeners = hook, *_ = listen({}, SLACK, PAGERDUTY)
    assert news(listeners) == [["verdict.firing"], [], []]
    act(line, "contingency_plan", plan="call Bo")
    assert news(listeners) == [["verdict.firing"], [], []]
    halted, planned = (each["data"] for each in hook.bodies)
    assert halted["directive"] == "HALT" != planned["directive"]
    assert planned["acknowledged"]["actor"] == "bo"
    line.wait(DAY)
    assert news(listeners)[:2] == [["verdict.firing"], [planned["severity"].upper()]]


def test_a_worse_finding_pages_through_an_acknowledgement(line, listen):
    act(line, "pardon")
    act(line, "contingency_plan", plan="call Bo")
    act(line, "reported_signal", reason="seen")
    [pager] = listen(PAGERDUTY | {"min_severity": "info"})
    act(line, "acknowledge", until=line.time(DAY))
    assert pager.news()[-2:] == ["trigger", "acknowledge"]
    act(line, "contingency_plan", plan=None)
    assert pager.news() == ["resolve", "trigger"]


def test_a_teams_endpoint_hears_of_its_own_peers_alone(line, listen):
    search, pay = {"teams": ["search"]}, {"teams": ["pay"]}
    listeners = listen(search, search | SLACK, search | PAGERDUTY, pay | PAGERDUTY, {"teams": [""]})
    assert news(listeners) == [["verdict.firing"], ["CRITICAL"], ["trigger"], [], []]

    put_in(line, "pay")
    # The program goes on holding the peer, which still bluffs.
    assert news(listeners) == [[], ["MOVED"], ["resolve"], ["trigger"], []]
    act(line, "pardon", reason="for pay to know")
    assert news(listeners) == [["verdict.resolved"], [], [], ["resolve"], []]
    assert "pay" not in json.dumps([each.bodies for each in listeners[:2]])

    for events in bluffer("loner"):
        line.send(*events)
    assert news(listeners) == [[], [], [], [], ["verdict.firing"]]
