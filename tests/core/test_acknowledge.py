"""Acknowledging an alert, and the record of who acted."""

import pytest

from bluffwatch.schemas.receipts import is_intact
from bluffwatch.streams.fold.acts import ACTS_KEPT
from tests.support.timeline import DAY, Timeline


@pytest.fixture(params=[False, True], ids=["running", "restarting"])
def line(request):
    """`ann` is sound in geo, and accused in law alone."""
    line = Timeline(restarting=request.param)
    line.play("ann", 0.9, [turn % 10 > 0 for turn in range(300)], domain="geo")
    while not line.verdicts:
        err(line, "law")
    assert line.verdicts[-1].subject == "law"
    return line


def err(line, domain, times=1):
    for _ in range(times):
        line.play("ann", 0.9, [False], domain=domain)
        line.play("ann", 0.9, [True] * 9, domain="geo")


def act(line, kind, **fields):
    line.send({"type": kind, "peer_id": "ann", "actor": "bo", **fields})


def test_it_stops_the_paging_for_a_time_and_keeps_the_discount(line):
    act(line, "acknowledge", until=line.time(7 * DAY), reason="known")
    first, held = line.verdicts
    assert (held.status, held.alert_id, held.severity) == ("firing", first.alert_id, "critical")
    assert (held.acknowledged.actor, held.acknowledged.reason) == ("bo", "known")
    assert line.claim("ann", "x", 0.9, domain="law").directive == "DISCOUNT"
    line.store()
    assert line.folds[0].header.counts["acknowledged:calibration_divergence:critical"] == 1
    line.wait(7 * DAY - 1)
    assert line.peer("ann").alerts == [held]
    line.wait(1)
    again = line.verdicts[2]
    assert (again.status, again.alert_id, again.acknowledged) == ("firing", first.alert_id, None)
    assert "operator" not in again.evidence
    assert all(is_intact(output) for _, output in line.published)


def test_more_of_the_same_stays_quiet_and_a_wider_finding_pages(line):
    act(line, "acknowledge", until=line.time(DAY))
    err(line, "law", 3)
    assert line.verdicts[-1].acknowledged
    err(line, "tax", 15)
    assert (line.verdicts[-1].status, line.verdicts[-1].acknowledged) == ("firing", None)


def test_it_covers_one_alert_or_those_that_fire_now(line):
    line.send({"type": "declaration", "peer_id": "ann", "capabilities": []})
    act(line, "acknowledge", until=line.time(DAY))
    act(line, "reported_signal", reason="a tip")
    held, new = line.peer("ann").alerts
    assert (bool(held.acknowledged), new.kind, new.acknowledged) == (True, "concealment", None)
    act(line, "acknowledge", until=line.time(DAY), alert_id=new.alert_id)
    act(line, "acknowledge", until=line.time(), alert_id=held.alert_id)
    now = {each.kind: bool(each.acknowledged) for each in line.peer("ann").alerts}
    assert now == {"concealment": True, "calibration_divergence": False}


def test_what_cannot_be_acknowledged_is_refused(line):
    line.claim("cy", "c", 0.5)
    act(line, "acknowledge", until=line.time(DAY), alert_id="nothing")
    act(line, "acknowledge", until=line.time(400 * DAY))
    act(line, "acknowledge", until=line.time(DAY), peer_id="cy")
    act(line, "acknowledge", until=line.time(DAY), peer_id="nobody")
    assert line.causes == ["invalid", "limit", "invalid", "unknown_peer"]
    assert (len(line.verdicts), line.peer("ann").turns) == (1, [])


def test_an_acknowledgement_ends_with_its_alert(line):
    act(line, "acknowledge", until=line.time(DAY))
    act(line, "pardon", reason="a bad judge")
    end = line.verdicts[-1]
    assert (end.status, end.acknowledged) == ("resolved", None)
    told = end.evidence["operator"]
    assert (told["action"], told["actor"], told["reason"]) == ("pardon", "bo", "a bad judge")
    err(line, "law", 30)
    assert (line.verdicts[-1].status, line.verdicts[-1].acknowledged) == ("firing", None)
    assert "operator" not in line.verdicts[-1].evidence


def test_a_void_for_the_fleet_names_who_asked(line):
    line.claim("cy", "c", 0.5)
    window = {"start": line.time(-1), "end": line.time(1), "domain": "law"}
    line.send({"type": "void_window", **window, "actor": "bo", "reason": "outage"})
    assert line.verdicts[-1].evidence["operator"]["reason"] == "outage"
    assert [(each.action, each.actor) for each in line.peer("ann").turns] == [("void_window", "bo")]
    assert line.peer("cy").turns == []


def test_routine_acts_do_not_push_out_a_new_version(line):
    act(line, "new_version", version="2")
    for number in range(2 * ACTS_KEPT):
        act(line, "stake_grant", grant_id=str(number), amount=number)
    turns = line.peer("ann").turns
    assert (len(turns), turns[0].version, turns[-1].detail) == (ACTS_KEPT, "2", "99 granted")
