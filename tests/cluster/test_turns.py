"""What keeps a live turn short: paced commits, fetching on demand, folding without a fetch."""

import asyncio

import hiredis
import pytest

from bluffwatch.schemas.events import Claim
from bluffwatch.streams.fold import Fold
from bluffwatch.streams.intake import Intake
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster import feed
from bluffwatch.workers.cluster.errand import Errand
from bluffwatch.workers.cluster.pacing import BACKLOG_TURN, due_commits
from bluffwatch.workers.cluster.partition import OwnedPartition, Stored
from bluffwatch.workers.cluster.publisher import open_publisher
from bluffwatch.workers.cluster.redis_client import _Packer
from bluffwatch.workers.cluster.store import PartitionStore
from bluffwatch.workers.telemetry import Observer


@pytest.mark.parametrize(
    ("ages", "turn_size", "due"),
    [
        ({}, 5, []),
        ({0: 0.1, 1: 0.2}, 0, [1, 0]),
        ({0: 0.9, 1: 0.6}, 5, []),
        ({0: 1.1, 1: 1.2}, 5, [1]),
        ({0: 1.1, 1: 0.4}, 5, []),
        ({0: 1.1, 1: 0.5}, 5, [0]),
        ({0: 2.1, 1: 2.2, 2: 0.0}, 5, [1, 0]),
        ({0: 4.9, 1: 5.0}, BACKLOG_TURN, [1]),
    ],
)
def test_which_partitions_are_due(ages, turn_size, due):
    assert due_commits(ages, turn_size) == due


def ledger(offset):
    event = Claim(peer_id="ann", claim_id=str(offset))
    return Stored(offset, Intake(1).route_events(f"from-{offset}", [(0, 1, event)]).ledger[0][0])


def test_own_records_are_folded_early_only_in_the_ledgers_order():
    store = PartitionStore(Settings(), None, 0)
    partition = OwnedPartition(0, Fold(0, 1), store, Observer(), 0, 0)

    def turn(fetched, fetched_to, appended):
        folded = partition.apply([*map(ledger, fetched)], fetched_to, [*map(ledger, appended)])
        return folded.entries, len(folded.outputs.assessments), partition.position

    # Another worker wrote offset 3.
    assert turn([0], 1, [1, 2, 4]) == (3, 3, 3)
    assert turn([1], 2, [5]) == (0, 0, 3)
    assert turn([2, 3, 4, 5], 6, [-1]) == (3, 3, 6)
    assert turn([], 6, [6]) == (1, 1, 7)


async def test_a_receipt_gives_each_records_offset_over_many_batches(cluster):
    await asyncio.to_thread(cluster.create_topics)
    values = [b"%d " % number + bytes(300_000) for number in range(8)]
    async with open_publisher(cluster.settings) as publisher:
        await publisher.send({("claims", 0): [(None, b"first")]})
        receipts = await publisher.send({("claims", 0): [(None, each) for each in values]})

    stored = {each.offset(): each.value() for each in cluster.records("claims")}
    assert [stored[offset] for offset in receipts["claims", 0].offsets] == values


async def test_a_live_fetch_holds_all_that_was_appended_before_it(cluster):
    await asyncio.to_thread(cluster.create_topics)
    settings, part = cluster.settings, ("claims", 0)
    async with feed.open_feed(settings) as joined, open_publisher(settings) as publisher:
        while not (assignment := await joined.next_assignment()):
            pass
        await publisher.send({part: [(None, b"a")]})
        await joined.read_from(dict.fromkeys(assignment.parts, 0))
        while not (await joined.fetch(assignment, {})).records:
            pass

        for value in (b"b", b"c"):
            await publisher.send({part: [(None, value)]})
        assert not joined._thread._consumer._fetcher._records
        while not (records := (await joined.fetch(assignment, {})).records):
            pass
        assert [each.value for each in records[part]] == [b"b", b"c"]

        await publisher.send({part: [(None, b"skipped"), (None, b"d")]})
        while not (records := (await joined.fetch(assignment, {part: 4})).records):
            pass
        assert [each.value for each in records[part]] == [b"d"]


async def test_an_errands_failure_reaches_whoever_waits_for_it():
    async def fail():
        raise LookupError

    errand = Errand()
    assert await errand.finish() is None
    errand.start(asyncio.sleep(0, "done"))
    assert errand.is_running
    assert [await errand.finish(), await errand.finish()] == ["done", None]
    errand.start(fail())
    for _ in range(2):
        with pytest.raises(LookupError):
            await errand.finish()


@pytest.mark.parametrize("count", [0, 510, 511, 1535, 5000])
def test_a_long_redis_command_is_packed_as_one(count):
    words = [(number, f"é\n{number}", b"\r\n*1\r\n")[number % 3] for number in range(count)]

    packed = b"".join(_Packer().pack("CONFIG SET", *words))

    assert packed == hiredis.pack_command(("CONFIG", "SET", *words))
