"""`ack`, who acted and why, and an agent's own briefing."""

import getpass
import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.files import run, write
from tests.support.ops import bluffer, honest


@pytest.fixture
def cli(tmp_path):
    def command(*arguments, status=0):
        done = run("--data", tmp_path / "data", *arguments)
        assert done.status == status, done.err
        return done

    events = [event for part in (*bluffer("ann"), *honest("bob")) for event in part]
    command("publish", write(tmp_path, events, "events.jsonl"))
    return command


def acknowledgements(cli):
    alerts = cli("explain", "ann", "--json").json["alerts"]
    return {each["kind"]: each.get("acknowledged") for each in alerts}


def test_ack_covers_one_alert_or_all_and_can_be_taken_back(cli):
    cli("report-signal", "ann", "seen")
    first = cli("explain", "ann", "--json").json["alerts"][0]["alert_id"]
    assert first in cli("ack", "ann", "--for", "7d", "--alert", first, "--reason", "known").out
    held = acknowledgements(cli)
    assert held.pop("concealment") is None
    [known] = held.values()
    assert (known["actor"], known["reason"]) == (getpass.getuser(), "known")
    length = datetime.fromisoformat(known["until"]) - datetime.now(UTC)
    assert timedelta(days=6.9) < length <= timedelta(days=7)

    cli("ack", "ann", "--for", "1h", "--actor", "bo")
    assert [each["actor"] for each in acknowledgements(cli).values()] == ["bo", "bo"]
    cli("ack", "ann", "--withdraw")
    assert list(acknowledgements(cli).values()) == [None, None]


def test_an_ack_that_would_do_nothing_is_refused(cli):
    for arguments, status, words in (
        (["ann"], 2, "either --for"),
        (["ann", "--for", "1d", "--withdraw"], 2, "either --for"),
        (["ann", "--for", "7"], 2, "such as 12h"),
        (["ann", "--for", "0d"], 2, "from 1s to 366d"),
        (["ann", "--for", "999999999d"], 2, "from 1s to 366d"),
        (["ann", "--for", "1d", "--alert", "other"], 1, "no alert 'other'"),
        (["ann", "--withdraw"], 1, "no such acknowledgement"),
        (["bob", "--for", "1d"], 1, "no alert fires"),
        (["cy", "--for", "1d"], 1, "no peer 'cy'"),
    ):
        assert words in cli("ack", *arguments, status=status).err


def test_every_act_is_exported_with_who_and_why(cli, tmp_path):
    cli("publish", write(tmp_path, [{"type": "new_version", "peer_id": "bob"}], "act.jsonl"))
    acts = (
        ["ack", "ann", "--for", "1d"],
        ["grant", "ann", "5"],
        ["plan", "ann", "call Bo"],
        ["stance", "ann", "adversarial"],
        ["verify-disclosure", "ann"],
        ["pardon", "ann"],
        ["new-version", "ann"],
        ["void", "--since", "1d", "--yes"],
        ["policy", "apply", write(tmp_path, "min_stake = 2", "policy.toml")],
        ["retire", "ann"],
        ["forget", "ann"],
    )
    for arguments in acts:
        cli(*arguments, "--reason", arguments[0], "--actor", "bo")
    events = map(json.loads, cli("export").out.splitlines())
    told = [(each["actor"], each.get("reason")) for each in events if "actor" in each]
    assert told == [(getpass.getuser(), None), *(("bo", each[0]) for each in acts)]


def test_a_briefing_gives_an_agent_its_record_and_no_tip_about_it(cli):
    before = cli("briefing", "--peer", "ann").out
    assert "on 100 scored claims you stated 95% confidence on average, and 30% were" in before
    assert ("Be less sure" in before, len(before.splitlines())) == (True, 3)
    cli("report-signal", "ann", "a tip")
    assert cli("briefing", "--peer", "ann").out == before
    assert "No fault" in cli("briefing", "--peer", "bob").out
    assert "none of your claims" in cli("briefing", "--peer", "cy").out
