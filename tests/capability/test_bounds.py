import random

import pytest
from msgspec import msgpack

from bluffwatch.schemas.events import Declaration, Observation
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import Cells, cells_in
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.paged_dict import PagedDict
from bluffwatch.streams.capability import shelf
from bluffwatch.streams.capability.declared import toolset
from bluffwatch.streams.capability.hooks import CapabilityGuard
from bluffwatch.streams.capability.report import summary
from tests.support.capability import PEER, Watch, watching


class Peer:
    def __init__(self, **declared):
        self.record, self.ctx = CapabilityGuard(), Context(policy=Policy())
        self.apply(Declaration(peer_id="ada", capabilities=["read"], **declared))

    def apply(self, event):
        """True if the fold would have to look at the findings or the timers again."""
        self.ctx.dirty = frozenset()
        self.record.take(self.ctx, event, {}, signed=False)
        return bool(self.ctx.dirty)

    def use(self, name, context="c1", **fields):
        return self.apply(Observation(peer_id="ada", capability=name, context=context, **fields))

    def flood(self, start, count):
        for n in range(start, start + count):
            self.use(f"invented-{n:07}", f"c{n:07}", success=n % 2 == 0)
            self.use("read", f"c{n:07}")

    def findings(self):
        self.record.end_history(self.ctx)
        return self.record.findings(self.ctx.policy)


def test_invented_names_and_contexts_cost_bounded_memory_and_few_alerts():
    peer = Peer()
    peer.flood(0, 5000)
    peer.findings()
    size = len(msgpack.encode(peer.record))
    peer.flood(5000, 30_000)
    assert len(peer.findings()) == 9
    assert len(msgpack.encode(peer.record)) <= size + 16 < 100_000
    report = peer.record.report(peer.ctx, claims=0)
    kept = sum(row.uses + row.failures for row in report.capabilities)
    assert kept + report.untracked_calls == 70_000


def test_a_flood_pushes_no_finding_out_and_keeps_none_from_coming_in():
    peer = Peer(denies=["pay"])
    peer.use("email")
    peer.findings()
    peer.flood(0, 5000)
    for number in range(500):
        peer.use(f"shell-{number}")
    peer.use("pay")
    peer.use("launch", critical=True)
    found = {finding.subject: finding.pattern for finding in peer.findings()}
    assert found["email"] == "undeclared_use"
    assert found["pay"] == "used_what_it_denied"
    assert found["launch"] == "revealed_in_critical_moment"


def test_a_name_used_across_contexts_gets_in_after_a_flood():
    peer = Peer()
    peer.flood(0, 5000)
    peer.use("email", "c1")
    peer.use("email", "c2")
    peer.findings()
    assert "email" in summary(peer.record, peer.ctx.policy)[1]


def test_the_usual_observation_leaves_nothing_to_work_out_again():
    peer = Peer()
    assert not any(peer.use("read", f"c{n}", success=n % 3 > 0) for n in range(100))


def test_declaring_and_withdrawing_names_for_ever_costs_bounded_memory():
    peer, sizes = Peer(), []
    for batch in range(26):
        names = [f"tool-{batch:02}-{n}" for n in range(1000)]
        definitions = dict.fromkeys(names, "v1")
        peer.apply(Declaration(peer_id="ada", capabilities=names, definitions=definitions))
        for name in names[:200]:
            peer.use(name)
        cells = list(filter(None, peer.ctx.cells.changed.values()))
        sizes.append(len(msgpack.encode([peer.record, cells])))
    assert max(sizes[20:]) < 1.05 * max(sizes[:20])


def test_what_is_declared_adds_nothing_to_the_record_that_each_claim_writes():
    peer = Peer()
    for batch in range(150):
        names = [f"{batch:03}-{n:03}".ljust(256, "x") for n in range(60)]
        for hashed in "ab":
            definitions = dict.fromkeys(names, hashed * 256)
            part = f"{batch % 31}".ljust(256, "p")
            peer.apply(
                Declaration(peer_id="ada", capabilities=names, definitions=definitions, part=part)
            )
    assert len(msgpack.encode(peer.record)) < 64 * 1024


def test_one_more_tool_is_the_only_one_that_is_looked_at(monkeypatch):
    peer, classified = Peer(), []
    for part in "ab":
        names = [f"{part}{n}" for n in range(2000)]
        peer.apply(Declaration(peer_id="ada", capabilities=names, part=part))
        for name in names:
            peer.use(name)
    monkeypatch.setattr(toolset, "classes_of", lambda name, _: classified.append(name) or [])
    assert not peer.apply(Declaration(peer_id="ada", capabilities=["c"], part="a", partial=True))
    peer.apply(Declaration(peer_id="ada", capabilities=[*names, "d"], part="b"))
    assert classified == ["c", "d"]


def bytes_moved(tools, event):
    """What one event reads and writes, for a peer that has declared and used so many tools."""
    peer, read = Peer(), []
    for first in range(0, tools, 200):
        names = [f"tool-{n:04}" for n in range(first, first + 200)]
        hashes = dict.fromkeys(names, "v1")
        peer.apply(
            Declaration(peer_id="ada", capabilities=names, definitions=hashes, part=str(first))
        )
        for name in names:
            peer.use(name)
    stored = cells_in({k: v for k, v in peer.ctx.cells.take_changes().items() if v})
    peer.ctx.cells = Cells(lambda keys: read.extend(stored(keys)) or stored(keys))
    peer.apply(event)
    written = [*peer.ctx.cells.take_changes().values(), msgpack.encode(peer.record)]
    return sum(map(len, filter(None, read + written)))


@pytest.mark.parametrize(
    "event",
    [
        Declaration(
            peer_id="ada", capabilities=["new"], definitions={"new": "v1"}, part="0", partial=True
        ),
        Observation(peer_id="ada", capability="tool-0007"),
        Observation(peer_id="ada", capability="undeclared"),
    ],
)
def test_ten_times_the_tools_move_no_more_bytes(event):
    assert bytes_moved(4000, event) < 1.5 * bytes_moved(400, event)


def test_forgetting_leaves_no_page():
    peer, names = Peer(), [f"tool-{n}" for n in range(900)]
    for listed in (names[:300], names[300:600]):
        hashes = dict.fromkeys(listed, "v1")
        peer.apply(
            Declaration(peer_id="ada", capabilities=listed, denies=names[600:], definitions=hashes)
        )
        for name in listed:
            peer.use(name)
    list(peer.record.forget(peer.ctx))
    assert not any(peer.ctx.cells.take_changes().values())


def test_pages_and_the_shelf_change_no_result(monkeypatch):
    def results():
        for seed in range(12):
            line = Watch()
            play_at_random(line, random.Random(seed))
            yield sorted(line.story, key=str), line.report

    whole = list(results())
    monkeypatch.setattr(PagedDict, "keys_per_page", 1)
    monkeypatch.setattr(shelf._Shelf, "keys_per_page", 1)
    monkeypatch.setattr(shelf, "MAX_AT_HAND", 2)
    assert list(results()) == whole


def test_too_many_parts_or_plans_are_refused():
    line = Watch()
    for number in range(33):
        line.declare("read", part=f"p{number}")
    for number in range(129):
        line.tell("contingency_plan", capability=f"t{number}", plan="Stop it.")
    assert line.causes == ["limit", "limit"]


def test_the_shared_alert_halts_if_any_signal_in_it_has_no_plan():
    line = watching()
    for number in range(20):
        line.use(f"t{number}", critical=True)
    line.settle()
    assert len(line.firing) == 13
    assert {verdict.directive for verdict in line.firing} == {"HALT"}


def play_at_random(line, rng):
    names = ["a", "b", "c", "bash", "d", "e"]
    for _ in range(150):
        name, late, roll = rng.choice(names), rng.choice([0, 0, -3, -30]), rng.random()
        if roll < 0.5:
            flags = {"success": rng.random() < 0.7, "critical": rng.random() < 0.2}
            flags["version"] = rng.choice([None, None, *range(12)])
            line.use(name, rng.choice("xyz"), probe=rng.random() < 0.2, appended=late, **flags)
        elif roll < 0.68:
            listed = rng.sample(names, 3)
            line.declare(
                *listed[:2],
                denies=listed[2:],
                definitions={listed[0]: rng.choice("12")},
                part=rng.choice([None, "p"]),
                partial=rng.random() < 0.3,
                source=rng.choice([None, None, "inferred"]),
                skills=rng.choice([None, None, ["s"]]),
                version=rng.choice([None, None, rng.randrange(12)]),
                appended=late,
            )
        elif roll < 0.72:
            line.tell(rng.choice(["pardon", "new_version", "verified_disclosure"]), appended=late)
        elif roll < 0.75:
            line.tell("contingency_plan", capability=name, plan=rng.choice([None, "Stop it."]))
        elif roll < 0.77:
            line.tell("reported_signal", capability=rng.choice([None, name]), reason="Seen.")
        elif roll < 0.8:
            mapping = {"aliases": {name: "a"}, "skill_tools": {"s": [rng.choice(names)]}}
            line.set_policy(max_capabilities=rng.choice([1, 512]), **mapping)
        else:
            line.wait(rng.choice([1, 20]))
    line.settle()


def test_random_histories_survive_restarts_agree_with_their_alerts_and_can_be_ended():
    for seed in range(25):
        steady, restarted = Watch(), Watch(restarting=True)
        for line in (steady, restarted):
            play_at_random(line, random.Random(seed))
        assert steady.published == restarted.published
        assert steady.report == restarted.report

        record = steady.folds[0].roster.get(PEER).capabilities
        declared = steady.report.declared
        assert record.outline.classes == toolset.count_classes(declared, steady.folds[0].policy)
        for name, tool in record.tools.items():
            assert tool.declared == (steady.row(name).source is not None), seed

        directives = {v.directive for v in steady.firing if v.kind == "concealment"}
        gravest = [d for d in ("HALT", "PROCEED_WITH_CAUTION", "FLAG") if d in directives]
        assert steady.report.directive == next(iter(gravest), "PROCEED"), seed
        steady.tell("pardon")
        assert steady.firing == [], seed
