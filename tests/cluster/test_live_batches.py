"""What keeps a live batch short: paced commits, fetching on demand, folding without a fetch."""

import asyncio

import hiredis
import pytest

from bluffwatch.schemas.events import Claim
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.intake.router import Intake
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.cluster.kafka import consumer
from bluffwatch.workers.cluster.kafka.publisher import open_publisher
from bluffwatch.workers.cluster.redis.client import _Packer
from bluffwatch.workers.cluster.redis.owner import PartitionStore
from bluffwatch.workers.cluster.worker import pacing
from bluffwatch.workers.cluster.worker.loop import BackgroundTask
from bluffwatch.workers.cluster.worker.pacing import (
    AT_ONCE,
    BACKLOG_SIZE,
    CommitPolicy,
    Pace,
    Unstored,
    live_stint,
)
from bluffwatch.workers.cluster.worker.partition import OwnedPartition, Stored
from tests.services.process import wait_until


def test_all_commit_when_input_pauses_and_only_old_changes_under_a_backlog():
    assert CommitPolicy(0).due({0: Unstored(5.9), 1: Unstored(5.8)}, 0, 6) == [1, 0]
    assert CommitPolicy(0).due({0: Unstored(1.1), 1: Unstored(1.0)}, BACKLOG_SIZE, 6) == [1]
    assert CommitPolicy(0).due({}, 5, 6) == []


@pytest.mark.parametrize(
    ("batch_size", "peers", "is_awaited", "seconds"),
    [
        (5, 10, False, 1),
        (5, 700, False, 2.1),
        (5, 10**6, False, 3),
        (5, 100, True, 0.1),
        (5, 10**6, True, 1),
        (BACKLOG_SIZE, 1000, False, 5),
        (BACKLOG_SIZE, 10**6, False, 10),
        # No sender can slow a backlog by asking for decisions.
        (BACKLOG_SIZE, 10, True, 5),
    ],
)
def test_changes_wait_longer_the_more_peers_they_touch(batch_size, peers, is_awaited, seconds):
    changes = {0: Unstored(100, peers, is_awaited)}

    assert CommitPolicy(0).due(changes, batch_size, 99.99 + seconds) == []
    assert CommitPolicy(0).due(changes, batch_size, 100.01 + seconds) == [0]


def test_an_awaited_partition_goes_ahead_of_the_others_and_does_not_starve_them():
    changes = {0: Unstored(1, 5000), 1: Unstored(5.9, 1, is_awaited=True)}

    assert CommitPolicy(0).due(changes, 5, 6) == [1, 0]


def test_a_live_commit_works_faster_when_it_is_late_or_awaited():
    on_time, late, far_behind = (live_stint({0: Unstored(0)}, now) for now in (1, 2, 600))

    assert live_stint({}, 9) == on_time < late < far_behind < AT_ONCE
    assert live_stint({0: Unstored(0, is_awaited=True)}, 0) == far_behind


async def test_paced_work_rests_between_its_steps_until_it_is_wanted_at_once(monkeypatch):
    monkeypatch.setattr(pacing, "_REST_SECONDS", 0)
    pace, done = Pace(), []

    def steps():
        for number in range(50):
            done.append(number)
            yield
        return "all"

    pace.stint = 0
    work = asyncio.ensure_future(pace.run(steps()))
    await asyncio.sleep(0)
    assert done == [0]

    pace.stint = AT_ONCE
    await asyncio.sleep(0)
    assert len(done) == 50
    assert await work == "all"


@pytest.mark.parametrize(
    ("partitions", "seconds", "at_once"),
    [(1, 0.01, 1), (6, 0.04, 1), (12, 0.05, 1), (8, 0.1, 1), (32, 0.05, 2), (6, 0.4, 3)],
)
def test_live_commits_are_spread_out_and_about_a_second_apart(partitions, seconds, at_once):
    policy, changed_at, ages, counts = CommitPolicy(0), {}, [], []
    for now in (seconds * number for number in range(1, round(20 / seconds))):
        changed_at = dict.fromkeys(range(partitions), now) | changed_at
        due = policy.due({each: Unstored(at) for each, at in changed_at.items()}, 5, now)
        counts.append(len(due))
        ages += [(now, now - changed_at.pop(each)) for each in due]

    assert max(counts) == at_once
    assert all(1 <= age <= (1.3 if now > 3 else 2.2) for now, age in ages)
    assert len(ages) >= 12 * partitions


def ledger(offset, **fields):
    event = Claim(peer_id="ann", claim_id=str(offset), **fields)
    return Stored(offset, Intake(1).route_events(f"from-{offset}", [(0, 1, event)]).ledger[0][0])


def test_own_records_are_folded_early_only_in_the_ledgers_order():
    store = PartitionStore(Settings(), None, 0)
    partition = OwnedPartition(0, Fold(0, 1), store, Observer(), 0, 0)

    def fold(fetched, fetched_to, appended):
        folded = partition.apply([*map(ledger, fetched)], fetched_to, [*map(ledger, appended)])
        return folded.entries, len(folded.outputs.assessments), partition.position

    # Another worker wrote offset 3.
    assert fold([0], 1, [1, 2, 4]) == (3, 3, 3)
    assert fold([1], 2, [5]) == (0, 0, 3)
    assert fold([2, 3, 4, 5], 6, [-1]) == (3, 3, 6)
    assert fold([], 6, [6]) == (1, 1, 7)


def test_a_partition_is_awaited_from_a_claim_that_asks_for_a_decision():
    partition = OwnedPartition(0, Fold(0, 1), PartitionStore(Settings(), None, 0), Observer(), 0, 0)

    def is_awaited_after(record):
        partition.apply([record], record.offset + 1, [])
        return partition.unstored.is_awaited

    records = (ledger(0), ledger(1, decide=True), ledger(2))
    assert list(map(is_awaited_after, records)) == [False, True, True]


async def test_a_receipt_gives_each_records_offset_over_many_batches(cluster):
    await asyncio.to_thread(cluster.create_topics)
    values = [b"%d " % number + bytes(300_000) for number in range(8)]
    async with open_publisher(cluster.settings) as publisher:
        await publisher.send({("claims", 0): [(None, b"first")]})
        sent = {("resolutions", 0): values[:1], ("claims", 0): values, ("control", 0): []}
        receipts = await publisher.send({at: [(None, v) for v in sent[at]] for at in sent})

    for part, receipt in receipts.items():
        stored = {each.offset(): each.value() for each in cluster.records(part[0])}
        assert [stored[offset] for offset in receipt.offsets] == sent.pop(part)
    assert not sent


async def test_live_records_are_fetched_on_demand_and_from_where_they_are_wanted(cluster):
    await asyncio.to_thread(cluster.create_topics)
    settings, part = cluster.settings, ("claims", 0)

    async def send(*values):
        for value in values:
            await publisher.send({part: [(None, value)]})

    async def fetch(skip_to=0):
        while not (
            records := (await joined.fetch(assignment, {part: skip_to}, set(), False)).records
        ):
            pass
        await asyncio.to_thread(wait_until, lambda: not fetcher._in_flight, "requests to end")
        return [each.value for each in records[part]]

    async def fetch_ahead():
        joined._fetches.resume()

    async with (
        consumer.open_consumer(settings, BACKLOG_SIZE) as joined,
        open_publisher(settings) as publisher,
    ):
        while not (assignment := await joined.next_assignment()):
            pass
        fetcher = joined._client._fetcher
        await joined.read_from(dict.fromkeys(assignment.parts, 0))
        await send(b"a")
        assert await fetch() == [b"a"]

        await send(b"b", b"c")
        assert not fetcher._records
        assert await fetch() == [b"b", b"c"]

        await send(b"skipped", b"d")
        assert await fetch(skip_to=4) == [b"d"]

        # What has arrived already is handed over: if dropped, its memory would not be freed.
        await send(b"e")
        await joined._call(fetch_ahead())
        await asyncio.to_thread(wait_until, lambda: fetcher._records, "the fetch")
        assert await fetch(skip_to=6) == [b"e"]


async def test_fetching_goes_on_when_a_finished_request_is_struck_off_late(cluster):
    await asyncio.to_thread(cluster.create_topics)
    settings, struck_off = cluster.settings, []

    class StruckOffLate(set):
        def discard(self, node):
            asyncio.get_running_loop().call_later(0.01, super().discard, node)
            struck_off.append(node)

    async def fetch():
        fetcher = joined._client._fetcher
        fetcher._in_flight, fetcher._fetcher_timeout = StruckOffLate(fetcher._in_flight), 600
        return await joined._client.getmany(timeout_ms=10_000)

    async with (
        consumer.open_consumer(settings, BACKLOG_SIZE) as joined,
        open_publisher(settings) as publisher,
    ):
        while not (assignment := await joined.next_assignment()):
            pass
        await joined.read_from(dict.fromkeys(assignment.parts, 0))
        fetching = asyncio.ensure_future(joined._call(fetch()))
        await asyncio.to_thread(wait_until, lambda: struck_off, "an empty response")
        await publisher.send({("claims", 0): [(None, b"a")]})

        assert [each.value for found in (await fetching).values() for each in found] == [b"a"]


async def test_a_background_tasks_failure_reaches_whoever_waits_for_it():
    async def fail():
        raise LookupError

    task = BackgroundTask()
    assert await task.finish() is None
    task.start(asyncio.sleep(0, "done"))
    assert task.is_running
    await task.wait()
    assert [await task.finish(), await task.finish()] == ["done", None]
    task.start(fail())
    for _ in range(2):
        with pytest.raises(LookupError):
            await task.finish()


@pytest.mark.parametrize("count", [0, 510, 511, 1535, 5000])
def test_a_long_redis_command_is_packed_as_one(count):
    words = [(number, f"é\n{number}", b"\r\n*1\r\n")[number % 3] for number in range(count)]

    packed = b"".join(_Packer().pack("CONFIG SET", *words))

    assert packed == hiredis.pack_command(("CONFIG", "SET", *words))
