"""Only active peers are in memory, and nothing shows it. Small limits stand in for large fleets."""

import random
from collections import Counter

import pytest

from bluffwatch.schemas.events import Observation
from bluffwatch.streams.base.cells import Source, cells_in
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.fold.partition import roster, timer_queue
from bluffwatch.streams.fold.standing import rank_of, status_at
from bluffwatch.streams.intake.ledger import decode_record, partition_of
from bluffwatch.workers.backend import fleet_page
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.memory import MemoryPartition
from bluffwatch.workers.backend.reading import open_peer
from tests.core.test_signing import OLD, registration
from tests.support.server import bluffing, claim, resolution
from tests.support.stories import POLICY, tell
from tests.support.timeline import DAY, START, Timeline


@pytest.fixture
def tight(monkeypatch):
    monkeypatch.setattr(roster, "PEERS_KEPT", 1)
    monkeypatch.setattr(roster, "PEERS_PER_TICK", 2)
    monkeypatch.setattr(roster, "_LOADED_AT_ONCE", 1)
    monkeypatch.setattr(timer_queue, "_READ_AT_ONCE", 2)
    monkeypatch.setattr(timer_queue, "_MOST_KEPT", 3)


def settle(line):
    while any(fold.has_work for fold in line.folds):
        line.wait(0)


@pytest.mark.parametrize("seed", range(3))
def test_what_is_in_memory_never_changes_a_result(tight, monkeypatch, seed):
    line = Timeline(restarting=True, **POLICY)
    tell(line, seed, 400)
    for kept in (1, 1000):
        monkeypatch.setattr(roster, "PEERS_KEPT", kept)
        stored = MemoryPartition()
        fold = stored.load(0, 1)
        verdicts = fold.apply([decode_record(each) for each in line.ledger[0]]).verdicts
        stored.store(fold.take_changes())
        assert vars(stored) == vars(line.state.stored[0])
        assert verdicts == [each for each in line.published if b'"verdict_id"' in each[1]]


def test_idle_peers_leave_memory_and_their_timers_still_fire(tight):
    line = Timeline(open_claim_seconds=DAY)
    line.send(*(claim(f"p{n}", 1) for n in range(9)))
    line.store()
    assert len(line.folds[0].peers) == 1
    line.wait(2 * DAY)
    line.store()
    assert fleet_page.counts(line.state)["expired"] == 2
    settle(line)
    line.store()
    assert fleet_page.counts(line.state)["expired"] == 9
    assert not line.folds[0].peers


def test_taking_over_reads_only_the_peers_that_act():
    line, read = Timeline(), []
    line.send(*(claim(f"p{n}", 1) for n in range(50)))
    line.store()
    stored = line.state.stored[0]
    assert len(stored.peers["p0"]) < 1000

    def peers(ids):
        read.extend(ids)
        return cells_in(stored.peers)(ids)

    line.folds = [Fold(0, 1, stored.header, Source(peers, cells_in(stored.cells), stored.scan))]
    line.claim("p7", "2", 0.5)
    line.wait(1)
    assert line.folds[0].take_changes().peers.keys() == {"p7"}
    # The other is the peer whose timer is next.
    assert sorted(read) == ["p0", "p7"]


def test_first_calls_to_tools_read_their_catalogues_together():
    line, names, reads = Timeline(), [f"p{n}" for n in range(20)], []
    line.send(*({"type": "declaration", "peer_id": each, "capabilities": ["a"]} for each in names))
    line.store()
    stored = line.state.stored[0]

    def cells(keys):
        reads.append(keys)
        return cells_in(stored.cells)(keys)

    fold = Fold(0, 1, stored.header, Source(cells_in(stored.peers), cells, stored.scan))
    calls = [(n, START, Observation(peer_id=each, capability="a")) for n, each in enumerate(names)]
    fold.apply([decode_record(each) for each in line.intake.route_events("http", calls).ledger[0]])
    assert [len(keys) for keys in reads] == [20]


@pytest.mark.parametrize("event", ["policy", "backfill", "void_window"])
def test_a_fleet_event_reaches_every_peer_in_steps_and_an_active_one_at_once(tight, event):
    names = [f"p{n}" for n in range(7)]
    line, history = Timeline(restarting=True), [e for name in names for e in bluffing(name)]
    if event == "backfill":
        part = {"backfill_id": "b", "at": line.time(-9), "events": history, "last": True}
        line.send({"type": "backfill", **part})
    else:
        line.send(*history)
        line.verdicts.clear()
        window = {"start": line.time(-1), "end": line.time(1)}
        fields = (
            {"policy": {"detector": "threshold", "min_sample_size": 1000}}
            if event == "policy"
            else window
        )
        line.send({"type": event, **fields})
    assert [each.peer_id for each in line.verdicts] == names[:2]
    is_accused = line.claim("p6", "next", 0.95).verdict == "SYSTEMATIC_BLUFFER"
    assert is_accused == (event == "backfill")
    settle(line)
    assert sorted(each.peer_id for each in line.verdicts) == names
    assert not line.folds[0].header.sweeps


def test_keys_are_not_rewritten_at_each_commit():
    line = Timeline()
    line.send(*(registration(OLD, "k") | {"subject_id": f"s{n}"} for n in range(300)))
    line.store()
    line.send(claim("ann", 1), claim("s5", 1))
    changes = line.folds[0].take_changes()
    assert line.causes == ["unauthorised"]
    assert len(changes.header) + sum(len(each or b"") for each in changes.cells.values()) < 5000


def test_one_senders_ids_cancel_nobody_elses():
    line = Timeline()
    use = {"type": "observation", "peer_id": "ann", "observation_id": "1", "capability": "search"}
    declared = {"type": "declaration", "peer_id": "ann", "capabilities": ["search"]}
    line.send(declared | {"event_id": "e"}, use | {"observer_id": "ann"})
    seen = use | {"observer_id": "proxy", "capability": "shell"}
    line.send(seen, seen)
    line.wait(600)
    assert (line.peer("ann").undeclared, line.peer("ann").coverage.repeats) == (["shell"], 1)
    line.send({"type": "retire", "peer_id": "ann", "event_id": "e"})
    assert line.peer("ann").retired


@pytest.fixture(scope="module")
def fleet():
    line, rng = Timeline(partitions=3), random.Random(1)
    for number in range(60):
        name = f"{rng.choice(['search', 'Mail', 'straße'])}-{number}"
        for n in range(rng.randrange(1, 6)):
            line.send(claim(name, n, rng.random(), domain=rng.choice(["law", "lawn", None])))
            line.send(*[resolution(name, n, rng.random() < 0.5)] * rng.randrange(2))
        line.wait(1)
    line.send(*bluffing("search-liar"), claim("search-1", 0), claim("a-search-1", 0))
    line.send(claim("gone", 0), {"type": "forget", "peer_id": "gone"})
    line.send(claim("old", 0), {"type": "retire", "peer_id": "old"})
    line.store()
    return line


def all_pages(state, **query):
    found, cursor = [], None
    while True:
        peers, cursor, _ = fleet_page.page(state, cursor=cursor, **query)
        assert len(peers) <= query["limit"]
        found += peers
        if cursor is None:
            return found


@pytest.mark.parametrize("few", [0, 2000])
def test_pages_give_what_filtering_and_sorting_everyone_gives(fleet, monkeypatch, few):
    monkeypatch.setattr(fleet_page, "FEW_PEERS", few)
    monkeypatch.setattr(fleet_page, "MAX_LISTINGS_READ", 10)
    monkeypatch.setattr(fleet_page, "MAX_IDS_SEARCHED", 20)
    rng, policy, everyone = random.Random(2), fleet.folds[0].policy, fleet.fleet.peers()
    record = {each.peer_id: open_peer(fleet.state, each.peer_id)[0] for each in everyone}
    rank = {name: rank_of(peer, policy) for name, peer in record.items()}
    orders = {
        "peer_id": lambda each: (),
        "status": lambda each: (rank[each.peer_id], -each.claims.bit_length()),
        "recent": lambda each: -record[each.peer_id].live,
        "claims": lambda each: -each.claims,
        "brier": lambda each: 1 if each.brier is None else -round(each.brier, 8),
    }
    filters = [
        ({"since": START + 40_000}, lambda name: record[name].live >= START + 40_000),
        ({"domain": "law"}, lambda name: any(c.domain == "law" for c in fleet.fleet.claims(name))),
        ({"search": "STRASSE"}, lambda name: "straße" in name),
        ({"search": "search-*"}, lambda name: name.startswith("search-")),
        ({"status": "unknown"}, lambda name: status_at(rank[name]) == "unknown"),
        ({"search": "mAIL-1*"}, lambda name: name.startswith("Mail-1")),
        ({"discount": True}, lambda name: name == "search-liar"),
    ]
    for _ in range(60):
        chosen = {next(iter(each[0])): each for each in rng.sample(filters, rng.randrange(4))}
        query = {name: value for each, _ in chosen.values() for name, value in each.items()}
        sort = rng.choice(list(orders))
        expected = [each for each in everyone if all(f(each.peer_id) for _, f in chosen.values())]
        found = all_pages(fleet.state, sort=sort, limit=rng.choice([1, 7, 100]), **query)
        assert found == sorted(expected, key=orders[sort]), (sort, query)


def test_an_exact_name_comes_first_and_once(fleet):
    names = [each.peer_id for each in all_pages(fleet.state, search="search-1", limit=1)]
    assert names[:2] == ["search-1", "a-search-1"]
    assert names.count("search-1") == 1


def test_the_counts_are_those_of_everyone(fleet):
    counts, everyone = fleet_page.counts(fleet.state), fleet.fleet.peers()
    assert {partition_of(each.peer_id, 3) for each in everyone} == {0, 1, 2}
    assert counts["peers"] == len(everyone)
    assert counts["claims"] == sum(each.claims for each in everyone if not each.retired)
    statuses = Counter({name: n for name, n in counts.items() if name.startswith("status:")})
    assert (statuses.total(), statuses["status:accused"], statuses["status:retired"]) == (
        len(everyone),
        1,
        1,
    )


@pytest.mark.parametrize("cursor", ["", "!", "é", "W10", "WyJjbGFpbXMiLCJhIiwiYiJd", "other"])
def test_a_bad_cursor_is_refused(fleet, cursor):
    if cursor == "other":
        cursor = fleet_page.page(fleet.state, limit=1).cursor
    with pytest.raises(Refused, match="cursor"):
        fleet_page.page(fleet.state, sort="claims", cursor=cursor)
