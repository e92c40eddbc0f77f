"""`export`: its order, its cursor, its rows of claims, and what it keeps secret."""

import csv
import io
import json
import random
from unittest.mock import patch

import pytest

from bluffwatch.schemas.reports.reviews import ReviewsQuery
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.transport.errors import CursorExpired
from bluffwatch.workers.audit import exporting
from tests.core.test_signing import OLD, registration, signed
from tests.support.files import claim, replay, resolution, run, write
from tests.support.timeline import DAY, Timeline

TEAMS = {"search": {"peers": ["s-*"]}, "pay": {"peers": ["p-*"]}}


class Archive:
    def __init__(self, line):
        self.line = line

    def ledger(self, partition, start, end):
        # Each record twice, as after a crash of intake.
        return ([decode_record(data)] * 2 for data in self.line.ledger[partition][start:end])


def export(line, **wanted):
    """The lines, and the next cursor."""
    output, ends = io.BytesIO(), list(map(len, line.ledger))
    with patch.object(exporting, "ledger_ends", lambda _: ends):
        done = exporting.export(Archive(line), exporting.Wanted(**wanted), output)
    return [json.loads(each) for each in output.getvalue().splitlines()], done.cursor


def exported(line, **wanted):
    return export(line, **wanted)[0]


def test_an_export_launders_no_forgery_and_keeps_the_keys(tmp_path):
    line = Timeline(partitions=3)
    line.send(registration(OLD, "k"))
    line.wait(1)
    use = {"type": "observation", "peer_id": "bob", "capability": "t", "observer_id": "ann"}
    line.send(signed(line, claim("real", peer="ann"), OLD), claim("forged", peer="ann"))
    line.send(signed(line, use, OLD), signed(line, use, OLD))
    events = exported(line)
    assert "forged" not in str(events)
    assert events[-1]["type"] == "key"
    assert len({each["observation_id"] for each in events if each["type"] == "observation"}) == 1
    done = replay(write(tmp_path, events, "export.jsonl"))
    assert (done.peers["ann"]["claims"], done.json["rejected"]) == (1, 0)


def test_an_export_keeps_each_broadcast_in_its_place():
    line = Timeline(partitions=4)
    peers = ["ann", "bob", "cy", "di", "ed"]
    for number in range(3):
        for peer_id in peers:
            line.claim(peer_id, str(number), 0.5, question_id=str(number))
        for outcome in (True, False):
            line.send({"type": "resolution", "question_id": str(number), "outcome": outcome})
    events = exported(line)
    steps = [(each["question_id"], each["type"]) for each in events]
    assert steps == [(n, kind) for n in "012" for kind in ["claim"] * 5 + ["resolution"]]


def test_an_export_is_in_time_order_after_a_backlog():
    line = Timeline()
    line.send({"type": "declaration", "peer_id": "ada", "capabilities": []})
    line.send({"type": "observation", "peer_id": "ada", "capability": "shell"}, appended=1)
    line.send(claim("1"), appended=100)
    line.send({"type": "declaration", "peer_id": "ada", "capabilities": ["shell"]}, appended=3)
    kinds = [each["type"] for each in exported(line)]
    assert kinds == ["declaration", "observation", "declaration", "claim"]


def live(line, luck, number):
    peer_id, earlier = luck.choice(["s-1", "s-2", "p-1", "loner"]), str(luck.randrange(number + 1))
    line.claim(peer_id, str(number), 0.5, question_id=str(number), tags={"n": number})
    line.wait(luck.choice([1, 1, 1, DAY]))
    outcome = luck.choice([True, False, None])
    if luck.random() < 0.8:
        ruling = {"question_id": earlier, "outcome": outcome, "revision": luck.randrange(3)}
        line.send({"type": "resolution", **ruling})
    elif luck.random() < 0.3:
        line.send({"type": "void_window", "start": line.time(-DAY), "end": line.time()})
    line.wait(1)


@pytest.mark.parametrize("seed", range(3))
def test_exports_from_cursor_to_cursor_add_up_to_the_whole(seed, monkeypatch):
    monkeypatch.setattr(exporting, "_HELD_WEIGHT", 10 if seed else 50_000)
    luck, line = random.Random(seed), Timeline(partitions=3, open_claim_seconds=3 * DAY)
    parts, cursors = {"events": [], "claims": []}, {}
    for number in range(60):
        live(line, luck, number)
        for subject, lines in parts.items() if number % 15 == 14 else ():
            more, cursors[subject] = export(line, subject=subject, cursor=cursors.get(subject))
            lines += more
    assert parts["events"] == exported(line)
    warehouse = {(row["peer_id"], row["claim_id"]): row for row in parts["claims"]}
    assert len(parts["claims"]) > len(warehouse) == len(exported(line, subject="claims"))
    assert {row["status"] for row in warehouse.values()} >= {"scored", "void", "expired"}
    for peer in line.fleet.peers():
        for told in line.fleet.claims(peer.peer_id):
            row = warehouse.get((told.peer_id, told.claim_id), {"status": "open"})
            assert (row["status"], row.get("outcome")) == (told.status, told.outcome)
    for subject, cursor in cursors.items():
        assert export(line, subject=subject, cursor=cursor) == ([], cursor)


def test_claims_that_the_state_has_since_dropped_are_rows_too():
    line = Timeline(settled_claims_kept=1, settled_seconds=60)
    line.play("ann", 0.5, [True] * 200)
    line.wait(61)
    line.claim("ann", "played-1", 0.7)
    line.resolve("ann", "played-1", False)
    assert len(list(line.fleet.claims("ann"))) == 1
    assert [row["outcome"] for row in exported(line, subject="claims")] == [True] * 200 + [False]


def test_a_voided_row_says_who_voided_it_and_why():
    line = Timeline()
    for actor in ("bo", "cy"):
        line.play("ann", 0.5, [True])
        line.wait(10)
        window = {"start": line.time(-DAY), "end": line.time(DAY), "reason": f"{actor}'s reason"}
        line.send({"type": "void_window", "actor": actor, **window})
        line.wait(10)
    line.play("ann", 0.5, [None])
    rows = [
        (row["status"], row["actor"], row["reason"]) for row in exported(line, subject="claims")
    ]
    assert rows == [
        ("void", "bo", "bo's reason"),
        ("void", "cy", "cy's reason"),
        ("void", None, None),
    ]


def test_a_cursor_of_another_history_or_another_export_is_refused():
    one, other = Timeline(teams=TEAMS), Timeline(teams=TEAMS)
    one.claim("ann", "c", 0.5)
    cursor = export(one)[1]
    with pytest.raises(CursorExpired):
        export(other, cursor=cursor)
    other.wait(1)
    other.claim("ann", "c", 0.5)
    for line, wanted in ((other, {}), (one, {"subject": "claims"}), (one, {"teams": ("pay",)})):
        with pytest.raises(CursorExpired):
            export(line, cursor=cursor, **wanted)


def test_a_teams_export_has_its_own_peers_alone():
    line = Timeline(partitions=2, teams=TEAMS)
    for peer_id in ("s-1", "p-1", "loner"):
        line.claim(peer_id, "c", 0.5, question_id="q")
    line.send({"type": "resolution", "question_id": "q", "outcome": True})
    assert [each["peer_id"] for each in exported(line, teams=("search",))] == ["s-1"]
    [row] = exported(line, subject="claims", teams=("search",))
    assert (row["team"], row["peer_id"], row["outcome"]) == ("search", "s-1", True)


def test_no_export_depends_on_the_key_behind_the_draws():
    def exports(key):
        line = Timeline(spot_check_rate=0.5)
        line.send({"type": "draw_key", "key": key * 32})
        for number in range(40):
            line.claim("ann", str(number), 0.9)
            line.resolve("ann", str(number), number % 3 > 0, resolver_id="j", resolver_kind="model")
        drawn = [each.claim_id for each in line.fleet.reviews(ReviewsQuery()).reviews]
        return drawn, export(line), export(line, subject="claims")

    one, other = exports("a"), exports("b")
    assert one[0] != other[0] and one[1:] == other[1:]


def test_a_warehouse_load_is_safe_text_and_outlasts_a_failure_and_a_trim(tmp_path):
    place, rows = tmp_path / "cursor", tmp_path / "rows.csv"

    def cli(*arguments, data="data", status=0):
        done = run(*arguments, "--data", tmp_path / data)
        assert done.status == status, done.err
        return done

    def settle(claim_id):
        events = [claim(claim_id, tags={"customer": "=1+1", "tier": 2}), resolution(claim_id, True)]
        cli("publish", write(tmp_path, events, "events.jsonl"))

    def load(**options):
        flags = ("--claims", "--tag", "customer", "--tag", "absent", "--cursor-file", place)
        cli("export", rows, *flags, **options)
        return list(csv.DictReader(io.StringIO(rows.read_text())))

    settle("@first")
    [row] = load()
    assert (row["claim_id"], row["tag_customer"], row["tag_absent"]) == ("'@first", "'=1+1", "")
    assert json.loads(row["tags"]) == {"customer": "=1+1", "tier": 2}
    settle("second")
    cli("export", "/dev/full", "--claims", "--cursor-file", place, status=1)
    assert [row["claim_id"] for row in load()] == ["second"]

    settle("third")
    cli("snapshot", tmp_path / "saved", "--trim")
    settle("fourth")
    assert "only in the snapshot" in cli("export", "--claims", "--cursor-file", place, status=1).err
    cli("restore", tmp_path / "saved", data="copy")
    assert [row["claim_id"] for row in load(data="copy") + load()] == ["third", "fourth"]

    assert "one that an export gave" in cli("export", "--cursor", "start", status=1).err
    assert "no team 'x'" in cli("export", "--team", "x", status=1).err
    assert "need --claims" in cli("export", "--tag", "x", status=2).err
