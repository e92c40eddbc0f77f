"""Changes that are taken in steps, while the fold goes on, are those of the first step."""

import random
from copy import deepcopy

import pytest

from bluffwatch.streams.base.steps import run_through
from bluffwatch.streams.fold.partition import roster, timer_queue
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.workers.backend.memory import MemoryPartition
from bluffwatch.workers.metrics.census import take_census
from tests.support.server import claim
from tests.support.stories import POLICY, tell
from tests.support.timeline import DAY, Timeline


def committing(fold, stored, delay):
    changes = yield from fold.taking_changes()
    yield from range(delay)
    stored.store(changes)
    # The source shows the changes before the fold is told.
    yield from range(delay)
    fold.roster.mark_stored()


def shown(fold):
    return run_through(take_census(fold, 3)), list(fold.cells.scan("@", "A"))


@pytest.mark.parametrize("seed", range(6))
def test_each_commit_stores_the_state_at_its_start_and_no_output_changes(monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(roster, "PEERS_KEPT", 2)
        monkeypatch.setattr(roster, "PEERS_PER_TICK", 2)
        monkeypatch.setattr(roster, "_LOADED_AT_ONCE", 1)
        monkeypatch.setattr(timer_queue, "_READ_AT_ONCE", 2)
        monkeypatch.setattr(timer_queue, "_MOST_KEPT", 3)
    lenient = {"peers": ["*"], "tolerance": 0.3}
    line, rng = Timeline(**POLICY, teams={"all": lenient} if seed > 3 else {}), random.Random(seed)
    tell(line, seed, 500)
    stored, plainly_stored = MemoryPartition(), MemoryPartition()
    fold, plain = stored.load(0, 1), plainly_stored.load(0, 1)
    steps, expected, commits = None, None, 0

    for record in line.ledger[0]:
        assert fold.apply([decode_record(record)]) == plain.apply([decode_record(record)])
        if rng.random() < 0.1:
            run_through(fold.packing_cells())
        if rng.random() < 0.05:
            assert shown(fold) == shown(plain)
        if steps is None and rng.random() < 0.2:
            plainly_stored.store(plain.take_changes())
            steps, expected = committing(fold, stored, rng.randrange(4)), deepcopy(plainly_stored)
        if steps is not None and next(steps, "done") == "done":
            assert vars(stored) == vars(expected)
            steps, commits = None, commits + 1

    assert commits > 20


def test_a_step_packs_one_peer_and_an_event_only_its_own():
    line = Timeline()
    line.send(*(claim(f"p{n}", 1) for n in range(9)))
    fold = MemoryPartition().load(0, 1)
    fold.apply([decode_record(each) for each in line.ledger[0]])
    folded, steps = len(line.ledger[0]), fold.taking_changes()

    next(steps)
    line.send(claim("p7", 2))
    fold.apply([decode_record(each) for each in line.ledger[0][folded:]])

    assert len(list(steps)) == 7


def test_a_timer_that_is_set_during_a_commit_fires(monkeypatch):
    monkeypatch.setattr(timer_queue, "_MOST_KEPT", 0)
    line = Timeline(open_claim_seconds=DAY)
    line.send(claim("ann", 1))
    fold = line.folds[0]
    changes = run_through(fold.taking_changes())
    line.send(claim("bob", 1))
    line.state.stored[0].store(changes)
    fold.roster.mark_stored()

    line.wait(2 * DAY)

    assert line.peer("bob").coverage.expired == 1
