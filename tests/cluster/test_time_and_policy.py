"""Policy, grace periods and claim text, on the cluster."""

import time
from concurrent.futures import ThreadPoolExecutor

from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.streams.fold.header import decode_header
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.cluster.worker import loop
from bluffwatch.workers.cluster.worker.ticks import BrokerClock, TickSchedule
from tests.services.process import wait_until
from tests.support.server import serve
from tests.support.worker import claim, drain, play, stored_peers, working

POLICY = Policy(min_sample_size=40, declaration_grace_seconds=1.0)


def test_until_idle_gives_an_undeclared_use_its_verdict(cluster):
    cluster.create_topics()
    use = {"type": "observation", "capability": "shell"}
    cluster.send(
        "capabilities",
        [
            {"type": "declaration", "peer_id": "sly", "capabilities": ["search"]},
            use | {"peer_id": "sly"},
            use | {"peer_id": "open"},
            {"type": "declaration", "peer_id": "open", "capabilities": ["shell"]},
        ],
    )

    drain(cluster, policy=POLICY)

    concealments = [each for each in cluster.read("verdicts") if each["kind"] == "concealment"]
    assert {each["peer_id"] for each in concealments} == {"sly"}
    assert stored_peers(cluster)["sly"].undeclared == ["shell"]


def test_a_policy_comes_before_a_backlog_on_every_worker_and_only_the_first_holds(cluster, caplog):
    cluster.create_topics(partitions=4)
    play(cluster, 0, 100)
    # More than one fetch of control, so the policy is not the first thing to arrive.
    filler = {"type": "stance", "peer_id": "x", "stance": "neutral", "padding": "x" * 50_000}
    cluster.send("control", [filler] * 60, {"batch.size": 100_000})

    with ThreadPoolExecutor() as threads:
        for each in [threads.submit(drain, cluster, policy=POLICY) for _ in range(2)]:
            each.result()

    assert {each["policy_version"] for each in cluster.read("assessments")} == {
        policy_version(POLICY)
    }
    assert "is ignored" not in caplog.text

    cluster.send("claims", [claim("ann", "later", 0.5)])
    drain(cluster, policy=Policy(min_sample_size=50))

    assert f"is ignored, since the policy {policy_version(POLICY)} is already" in caplog.text
    later = [each for each in cluster.read("assessments") if each["claim_id"] == "later"]
    assert [each["policy_version"] for each in later] == [policy_version(POLICY)]


def policy_event(**settings):
    return {"type": "policy", "policy": settings}


def ledger_of(cluster):
    return b"".join(record.value() for record in cluster.records("ledger"))


def test_one_workers_flag_keeps_statements_out_until_a_policy_lets_them_in(cluster):
    cluster.create_topics()
    cluster.send("control", [policy_event(tolerance=0.2)])
    cluster.send("claims", [claim("ann", "c1", 0.5, statement="the merger is off")])
    drain(cluster, keep_statements=False)
    cluster.send("claims", [claim("ann", "c2", 0.5, statement="the merger is on")])
    drain(cluster)
    cluster.wipe_redis()
    cluster.send("claims", [claim("ann", "c3", 0.5, statement="the merger is in doubt")])
    drain(cluster)
    assert decode_header(RedisState(cluster.settings).header(0)).policy.tolerance == 0.2
    with serve(cluster.folder, env=cluster.env) as front:
        front.post([claim("ann", "c4", 95, statement="the merger is certain")])
    [refused] = cluster.read("rejected")

    cluster.send("control", [policy_event(store_statements=True)])
    drain(cluster)
    cluster.send("claims", [claim("ann", "c5", 0.5, statement="it will rain")])
    drain(cluster)

    assert b"it will rain" in ledger_of(cluster)
    assert b"merger" not in ledger_of(cluster) + refused["payload"].encode()
    assert stored_peers(cluster)["ann"].claims == 4


def test_every_worker_obeys_a_policy_from_the_next_claim_on(cluster):
    cluster.create_topics(partitions=4)
    with working(cluster), working(cluster):
        cluster.wait_for_workers(2)
        cluster.send("control", [policy_event(store_statements=False, spot_check_rate=0.5)])
        for number in range(4):
            told = claim("ann", f"c{number}", 0.5, statement="the merger is off")
            cluster.send("claims", [told], partition=number)
        wait_until(lambda: len(cluster.records("assessments")) == 4, "the claims")

    assert b"merger" not in ledger_of(cluster)
    for number in range(4):
        records = (each for each in cluster.records("ledger") if each.partition() == number)
        first, *_ = (entry[3] for each in records for entry in decode_record(each.value()).entries)
        assert decode_header(RedisState(cluster.settings).header(number)).draw_key == first.key


def test_a_tick_reaches_every_partition_though_input_never_pauses(cluster, monkeypatch):
    monkeypatch.setattr(loop, "is_live", lambda _: True)
    cluster.create_topics(partitions=8)

    def ticked():
        records = cluster.records("ledger")
        return {each.partition() for each in records if decode_record(each.value()).ticks}

    with working(cluster):
        wait_until(lambda: len(ticked()) == 8, "a tick in every partition")


def ticks_in(seconds, input_size=lambda now: 0, grace_pending=False):
    schedule = TickSchedule(0)
    return sum(schedule.is_due(now, input_size(now), grace_pending) for now in range(seconds))


def test_ticks_are_frequent_only_while_something_waits_for_them():
    assert ticks_in(100, grace_pending=True) == 100
    assert ticks_in(100, input_size=lambda now: now) == 20
    assert 24 * 12 <= ticks_in(86_400) < 24 * 12 + 30


def test_the_clock_trusts_the_slowest_broker_and_ignores_an_ack_with_no_time():
    clock = BrokerClock()
    clock.learn([5000, 4000, -1], time.monotonic())
    clock.learn([-1], time.monotonic())

    assert clock.passed == 4000
