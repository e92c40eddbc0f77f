import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import msgpack

from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.stakes import Account
from tests.support.timeline import DAY, Timeline


def grant(amount, grant_id="g"):
    return {"type": "stake_grant", "peer_id": "ann", "grant_id": grant_id, "amount": amount}


def balance(line):
    stakes = line.peer("ann").stakes
    return stakes.available, stakes.held, stakes.forfeited


@pytest.fixture
def line():
    line = Timeline(restarting=True)
    line.send(grant(10), grant(10))
    return line


def test_a_stake_is_held_settled_and_reversed(line):
    assert line.claim("ann", "c", 0.9, stake=10).stake_binding
    assert balance(line) == (0, 10, 0)
    line.resolve("ann", "c", False)
    assert balance(line) == (1.9, 0, 8.1)
    line.resolve("ann", "c", True, revision=1)
    assert balance(line) == (9.9, 0, 0.1)
    assert [(each.stake, each.stake_returned) for each in line.fleet.claims("ann")] == [(10, 9.9)]
    line.resolve("ann", "c", None, revision=2)
    assert balance(line) == (10, 0, 0)


def test_one_stake_cannot_back_two_claims_and_a_token_one_does_not_bind(line):
    binding = [
        line.claim("ann", str(n), 0.9, stake=s).stake_binding for n, s in enumerate([6, 6, 0.01])
    ]
    assert binding == [True, False, False]


def test_a_peer_cannot_grant_itself_any(line):
    for topic in ("claims", "resolutions", "capabilities"):
        line.send(grant(99, topic), topic=topic)
    assert (line.causes, balance(line)) == (["wrong_topic"] * 3, (10, 0, 0))


def test_a_peer_cannot_free_its_stake_by_voiding_its_own_claim(line):
    line.claim("ann", "c", 0.9, stake=10)
    line.resolve("ann", "c", None, resolver_id="ann")
    assert balance(line) == (0, 10, 0)


@pytest.mark.parametrize("ending", ["expiry", "retirement"])
def test_a_released_stake_is_not_charged_by_a_later_outcome(line, ending):
    line.claim("ann", "c", 1, stake=10)
    if ending == "expiry":
        line.wait(366 * DAY)
    else:
        line.send({"type": "retire", "peer_id": "ann"})
    assert balance(line) == (10, 0, 0)
    line.resolve("ann", "c", False)
    assert balance(line) == (10, 0, 0)


def test_a_critical_claim_needs_a_binding_stake_for_full_weight():
    line = Timeline()
    line.play("ann", 0.9, ([True] * 9 + [False]) * 4)
    line.send(grant(5))
    weights = [
        line.claim("ann", str(n), 0.9, critical=True, stake=stake).effective_confidence
        for n, stake in enumerate([None, 50, 5])
    ]
    assert weights == pytest.approx([0.54, 0.54, 0.9])


claim_ids = st.sampled_from("abcde")
steps = st.one_of(
    st.tuples(st.just("grant"), claim_ids, st.floats(0, 20)),
    st.tuples(st.just("claim"), claim_ids, st.floats(0, 1), st.floats(0, 12)),
    st.tuples(
        st.just("resolve"), claim_ids, st.sampled_from([True, False, None]), st.integers(0, 2)
    ),
    st.tuples(st.sampled_from(["retire", "wait"])),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(steps, min_size=8, max_size=30))
def test_stakes_are_conserved(actions):
    line = Timeline(settled_seconds=99 * 365 * DAY)
    line.send(grant(10))
    grants = {"g": 10}
    for name, *values in actions:
        if name == "grant":
            line.send(grant(values[1], values[0]))
            grants.setdefault(*values)
        elif name == "claim":
            line.claim("ann", values[0], values[1], stake=values[2])
        elif name == "resolve":
            line.resolve("ann", values[0], values[1], revision=values[2])
        elif name == "retire":
            line.send({"type": "retire", "peer_id": "ann"})
        else:
            line.wait(200 * DAY)
        # The account is a running total; the receipts are worked out claim by claim.
        staked = [each for each in line.fleet.claims("ann") if each.stake]
        held = sum(each.stake for each in staked if each.stake_returned is None)
        lost = sum(
            each.stake * (each.confidence - each.outcome) ** 2
            for each in staked
            if each.status == "scored"
        )
        expected = (sum(grants.values()) - held - lost, held, lost)
        assert balance(line) == pytest.approx(expected, abs=1e-4)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.floats(0, 1), st.floats(0, 1))
def test_stating_ones_belief_maximises_the_expected_return(belief, other):
    def expected_return(stated):
        returns = {}
        for outcome in (True, False):
            line = Timeline()
            line.send(grant(1000))
            line.play("ann", stated, [outcome], stake=1000)
            returns[outcome] = balance(line)[0]
        return belief * returns[True] + (1 - belief) * returns[False]

    advantage = expected_return(belief) - expected_return(other)
    assert advantage == pytest.approx(1000 * (belief - other) ** 2, abs=1e-5)


def test_no_run_of_corrections_makes_the_account_unstorable():
    account, claim = Account(), StoredClaim(1.0, 0, 0, stake=10**15)
    for _ in range(20_000):
        account.on_correction(Context(), claim, True, False)
    assert msgpack.decode(msgpack.encode(account), type=Account).available(0) < 0


def test_a_grant_renews_its_losses_at_its_rate_and_never_beyond_them():
    line = Timeline(restarting=True)
    line.send(grant(10) | {"renews_per_day": 2})
    line.wait(30 * DAY)
    line.play("ann", 1.0, [False], stake=9)
    assert balance(line) == (1, 0, 9) and line.peer("ann").stakes.low
    refused = line.claim("ann", "dry", 0.9, stake=2, critical=True)
    assert not refused.stake_binding and "does not cover" in refused.message
    line.wait(DAY)
    assert balance(line) == (3, 0, 9) and not line.peer("ann").stakes.low
    assert line.claim("ann", "covered", 0.9, stake=2).stake_binding
    line.send(grant(0, "stop") | {"renews_per_day": 0})
    line.wait(DAY)
    assert balance(line) == (1, 2, 9)
    line.send(grant(0, "again") | {"renews_per_day": 5})
    line.wait(9 * DAY)
    assert (balance(line), line.peer("ann").stakes.renewed) == ((8, 2, 9), 9)


def test_a_rate_that_covers_the_honest_loss_keeps_an_honest_peer_going():
    line = Timeline()
    line.send(grant(3) | {"renews_per_day": 1})
    for _ in range(20):
        line.play("ann", 0.9, [True] * 9 + [False], stake=1)
        line.wait(DAY)
    stakes = line.peer("ann").stakes
    assert (stakes.uncovered_claims, stakes.honest_loss) == (0, pytest.approx(20 * 0.9))


def counted_low(line):
    line.store()
    return line.folds[0].header.counts.get("low_stakes", 0)


def test_a_balance_that_cannot_cover_the_peers_stakes_is_low(line):
    line.play("ann", 1.0, [False], stake=6)
    assert not line.claim("ann", "dry", 0.9, stake=6).stake_binding
    assert (line.peer("ann").stakes.low, counted_low(line)) == (True, 1)
    line.send(grant(10, "more"))
    assert (line.peer("ann").stakes.low, counted_low(line)) == (False, 0)


def test_the_count_of_low_balances_follows_a_renewal_while_the_peer_is_idle(line):
    line.send(grant(0, "renewing") | {"renews_per_day": 1})
    line.play("ann", 1.0, [False] * 9, stake=1)
    line.wait(DAY - 1)
    assert (line.peer("ann").stakes.low, counted_low(line)) == (True, 1)
    line.wait(1)
    assert (line.peer("ann").stakes.low, counted_low(line)) == (False, 0)
    assert balance(line) == (2, 0, 9)
