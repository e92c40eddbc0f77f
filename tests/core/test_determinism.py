import random
from collections import defaultdict

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.fold.peer import decode_peer
from bluffwatch.streams.intake.ledger import decode_record, encode_record
from bluffwatch.workers.backend.memory import MemoryPartition
from tests.support.stories import POLICY, tell, tell_everything
from tests.support.timeline import Timeline

TELLERS = [tell, tell_everything]


def story(seed, steps=900, partitions=1, tell=tell):
    line = Timeline(partitions=partitions, **POLICY)
    tell(line, seed, steps)
    line.store()
    return line


def merged(records):
    """The same entries, in as few records as their sources allow."""
    result = []
    for record in map(decode_record, records):
        last = result[-1] if result else None
        live = record.entries and record.backfill_id is None
        if live and last and (last.topic, last.backfill_id) == (record.topic, None):
            last.entries += record.entries
        else:
            result.append(record)
    return [encode_record(record) for record in result]


def refold(records, rng, restart_chance):
    stored, published, rejected = MemoryPartition(), [], []
    fold = stored.load(0, 1)
    while records:
        size = rng.choice([1, 2, 7, 60])
        outputs = fold.apply([decode_record(record) for record in records[:size]])
        records = records[size:]
        published += outputs.assessments + outputs.verdicts
        rejected += outputs.rejected
        if rng.random() < restart_chance:
            stored.store(fold.take_changes())
            shuffled = list(stored.peers.items())
            rng.shuffle(shuffled)
            stored.peers = dict(shuffled)
            fold = stored.load(0, 1)
    stored.store(fold.take_changes())
    return stored, published, rejected


def by_topic(published):
    return sorted(published, key=lambda output: b'"verdict_id"' in output[1])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3, 1]), st.sampled_from(TELLERS))
def test_the_result_does_not_depend_on_batch_cuts_restarts_or_redelivery(
    seed, restart_chance, tell
):
    line, rng = story(seed, tell=tell), random.Random(seed)
    records = merged(line.ledger[0])
    for place in sorted(rng.sample(range(len(records)), 10), reverse=True):
        records[place:place] = records[max(0, place - 20) : place]
    stored, published, rejected = refold(records, rng, restart_chance)
    assert by_topic(published) == by_topic(line.published)
    assert rejected == line.rejected
    assert vars(stored) == vars(line.state.stored[0])


@pytest.mark.parametrize("tell", TELLERS)
@pytest.mark.parametrize("seed", range(4))
def test_the_unrolled_path_agrees_with_the_plain_one(seed, tell, monkeypatch):
    fast = story(seed, tell=tell)
    monkeypatch.setattr(
        "bluffwatch.streams.fold.fold.look_ahead",
        lambda records, cells: [[""] * len(record.entries) for record in records],
    )
    plain = story(seed, tell=tell)
    assert (fast.published, fast.rejected) == (plain.published, plain.rejected)
    assert vars(fast.state.stored[0]) == vars(plain.state.stored[0])


def test_the_stories_reach_every_kind_of_verdict():
    verdicts = [verdict for seed in range(4) for verdict in story(seed).verdicts]
    assert len({verdict.kind for verdict in verdicts}) == 4
    assert {"firing", "resolved"} <= {verdict.status for verdict in verdicts}


@pytest.mark.parametrize("seed", range(4))
def test_outputs_do_not_depend_on_the_number_of_partitions(seed):
    def by_peer(line):
        outputs = defaultdict(list)
        for peer_id, data in line.published:
            outputs[peer_id].append(data)
        return outputs

    assert by_peer(story(seed, partitions=1)) == by_peer(story(seed, partitions=3))


@pytest.mark.parametrize("seed", range(6))
def test_the_books_balance(seed):
    line = story(seed)
    for summary in line.fleet.peers():
        peer = line.peer(summary.peer_id)
        coverage = peer.coverage
        receipts = list(line.fleet.claims(peer.peer_id))
        still_open = [each for each in receipts if each.status in ("open", "self_resolved")]
        assert coverage.claims == coverage.decided + coverage.open + coverage.expired
        assert coverage.open == len(still_open)
        assert peer.stakes.held == pytest.approx(sum(each.stake or 0 for each in still_open))
        assert peer.claims == sum(each.peer_id == peer.peer_id for each in line.assessments)
        own = [verdict for verdict in line.verdicts if verdict.peer_id == peer.peer_id]
        assert [verdict.seq for verdict in own] == list(range(1, len(own) + 1))
        firing = set()
        for verdict in own:
            (firing.add if verdict.status == "firing" else firing.remove)(verdict.alert_id)
            assert verdict.firing == len(firing)
        assert firing == {alert.alert_id for alert in peer.alerts}


def test_a_changed_partition_count_is_refused():
    line = story(0, steps=5, partitions=2)
    with pytest.raises(LedgerError, match="partition count"):
        line.state.stored[0].load(0, 3)
    with pytest.raises(LedgerError, match="partition count"):
        Fold(0, 3).apply([decode_record(line.ledger[0][0])])


@pytest.mark.parametrize("name", ["epoch", "format"])
def test_state_from_a_newer_release_is_refused(name):
    header = msgspec.msgpack.decode(story(0, steps=5).state.header(0))
    header[name] += 1
    with pytest.raises(LedgerError, match="upgrade"):
        Fold(0, 1, msgspec.msgpack.encode(header))


def earn_approvals(line, steps):
    """A peer that is nearly always right, and whose outcomes come a few claims late."""
    rng = random.Random(1)
    for number in range(steps):
        line.claim("sure", str(number), 0.99, version=f"v{number // 300}")
        for late in range(number - 3, number) if number and not number % 3 else ():
            line.resolve("sure", str(late), rng.random() < 0.99)


@pytest.mark.parametrize(
    "play", [earn_approvals, lambda line, steps: tell_everything(line, 7, steps)]
)
def test_every_field_holds_the_type_that_a_reload_gives_it(play):
    """An int in a float's field comes back as a float, so its bytes would show each restart."""

    class Checked(Timeline):
        def append(self, partition, records):
            super().append(partition, records)
            for peer in self.folds[partition].peers.values():
                packed = msgspec.msgpack.encode(peer)
                assert msgspec.msgpack.encode(decode_peer(packed)) == packed

    play(Checked(), 700)
