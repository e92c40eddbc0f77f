import pytest

from tests.support.timeline import DAY, Timeline


def cells(line):
    line.store()
    return {key: value for stored in line.state.stored for key, value in stored.cells.items()}


def test_an_open_claim_expires_after_a_year_and_a_late_outcome_still_counts():
    line = Timeline()
    line.claim("ann", "old", 0.9)
    line.wait(DAY)
    line.claim("ann", "young", 0.9)
    line.wait(364 * DAY - 1)
    assert line.peer("ann").coverage.expired == 0
    line.wait(1)
    assert (line.peer("ann").open, line.peer("ann").coverage.expired) == (1, 1)
    line.resolve("ann", "old", False)
    assert (line.peer("ann").resolved, line.peer("ann").coverage.expired) == (1, 0)


def test_a_backlog_on_one_input_expires_nothing():
    line = Timeline()
    line.claim("ann", "c", 0.9)
    line.now += 400 * DAY * 1000
    line.tick("claims", "capabilities", "control")
    assert line.peer("ann").open == 1
    line.tick("resolutions")
    assert line.peer("ann").open == 0


def test_everything_cold_is_forgotten_in_time():
    line = Timeline(partitions=2)
    for n in range(150):
        deadline = line.time(n) if n % 3 else None
        line.claim("ann", f"c{n}", 0.5, question_id=f"q{n % 70}", group=f"g{n}", deadline=deadline)
        if n % 2:
            line.resolve("ann", f"c{n}", n % 4 == 1)
        line.resolve("ann", f"never{n}", True)
        line.send(
            {"type": "resolution", "question_id": f"all{n}", "outcome": True},
            {"type": "resolution", "peer_id": "ann", "question_id": f"own{n}", "outcome": True},
            {"type": "evidence", "peer_id": "ann", "claim_id": f"x{n}", "evidence": {}},
            {"type": "stake_grant", "peer_id": "ann", "grant_id": str(n), "amount": 1},
        )
    assert len(cells(line)) > 1000
    line.wait(400 * DAY)
    # The detector's own history is bounded by count.
    assert [key for key in cells(line) if key[0] not in "hkt@="] == []
    coverage = line.peer("ann").coverage
    assert (coverage.unmatched_resolutions, coverage.orphaned_resolutions) == (0, 300)


def test_storage_is_flat_once_the_count_limit_applies():
    line = Timeline(settled_claims_kept=100)
    sizes = []
    for round_number in range(3):
        for n in range(640):
            name = f"{round_number}-{n}"
            line.claim("ann", name, 0.5, question_id=name)
            line.resolve("ann", name, n % 2 == 0)
        sizes.append(sum(key[0] not in "hkt@=" for key in cells(line)))
    assert sizes[0] == sizes[1] == sizes[2]
    assert line.claim("ann", "2-540", 0.5, question_id="2-540") is None


def test_resolutions_that_came_first_leave_nothing_behind_once_matched():
    line = Timeline()
    for n in range(200):
        line.resolve("ann", str(n), True)
    assert any(key[0] == "e" for key in cells(line))
    for n in range(200):
        line.claim("ann", str(n), 0.9)
    assert not any(key[0] == "e" for key in cells(line))


def test_a_flood_evicts_nothing_of_another_peer_and_no_open_claim_of_its_own():
    line = Timeline(settled_claims_kept=64)
    line.play("ann", 0.5, [True])
    line.claim("flood", "bluff", 0.99)
    line.play("flood", 1, [True] * 500)
    assert line.claim("ann", "played-1", 0.5) is None
    line.resolve("flood", "bluff", False)
    assert line.peer("flood").resolved == 501


@pytest.mark.parametrize(
    ("limit", "event"),
    [
        ("max_open_claims", lambda n: {"type": "claim", "peer_id": "a", "claim_id": n}),
        ("max_peers", lambda n: {"type": "claim", "peer_id": n, "claim_id": "c"}),
        (
            "max_claims_per_question",
            lambda n: {"type": "claim", "peer_id": "a", "claim_id": n, "question_id": "q"},
        ),
        (
            "max_early_resolutions",
            lambda n: {"type": "resolution", "peer_id": "a", "claim_id": n, "outcome": True},
        ),
        (
            "max_early_resolutions",
            lambda n: {"type": "resolution", "peer_id": "a", "question_id": n, "outcome": True},
        ),
    ],
)
def test_past_a_limit_comes_a_refusal_that_names_it(limit, event):
    line = Timeline(**{limit: 3})
    line.send(*(event(str(n)) for n in range(3)))
    before = cells(line)
    line.send(event("one too many"))
    (rejection,) = line.rejected
    assert (rejection.cause, rejection.position.offset) == ("limit", 3)
    assert limit in rejection.message
    assert cells(line) == before


@pytest.mark.parametrize(("peers", "each"), [(2, 300), (150, 2), (40, 40)])
def test_a_crowded_question_writes_little_for_a_claim_and_loses_none(peers, each):
    line = Timeline()
    for n in range(peers * each):
        line.claim(f"p{n % peers}", str(n), 0.5, question_id="q")
    before = cells(line)
    line.claim("late", "c", 0.5, question_id="q")
    written = [value for key, value in cells(line).items() if before.get(key) != value]
    assert max(map(len, written)) < {2: 600, 150: 900, 40: 2500}[peers]
    line.restart()
    line.send({"type": "resolution", "question_id": "q", "outcome": True})
    assert sum(peer.resolved for peer in line.fleet.peers()) == peers * each + 1
    line.wait(40 * DAY)
    assert [key for key in cells(line) if key[0] in "qQP" or key.startswith("@share")] == []
