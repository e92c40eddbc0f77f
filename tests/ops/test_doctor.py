import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
import redis
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.redis.layout import keys_of
from bluffwatch.workers.doctor.redis import check_clock, check_redis
from tests.services.fixtures import or_skip
from tests.services.process import free_port, wait_until
from tests.services.redis import Redis
from tests.support.ops import honest, send_records
from tests.support.server import create_token, run_cli, serve
from tests.support.timeline import Timeline
from tests.support.worker import drain


def troubles(done):
    checks = json.loads(done.stdout)["checks"]
    return [
        f"{each['status']} {each['subject']}: {each['found']} -> {each['fix']}"
        for each in checks
        if each["status"] != "ok"
    ]


def reconfigure(cluster, topic, name, value):
    admin, topic = cluster.admin(), cluster.settings.topic(topic)
    entry = ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    admin.incremental_alter_configs([resource])[resource].result()
    wait_until(lambda: admin.describe_configs([resource])[resource].result()[name].value == value)


def test_it_finds_each_fault_of_a_cluster_and_says_what_to_do(cluster):
    before = "\n".join(troubles(cluster.run("doctor", "--json", status=1)))
    assert "problem Topics: missing" in before
    assert "problem State" in before
    cluster.create_topics()
    send_records(cluster, honest("ann"))
    cluster.drain()
    subjects = {each.partition(":")[0] for each in troubles(cluster.run("doctor", "--json"))}
    assert subjects == {"warning Replication", "warning Persistence"}

    reconfigure(cluster, "claims", "message.timestamp.type", "CreateTime")
    reconfigure(cluster, "resolutions", "retention.ms", "3600000")
    reconfigure(cluster, "ledger", "retention.ms", "604800000")
    reconfigure(cluster, "rejected", "retention.bytes", "1000000")
    reconfigure(cluster, "verdicts", "cleanup.policy", "compact")
    cluster.send("control", [b"[]"] * 3)
    admin = cluster.admin()
    [cut] = admin.delete_records([TopicPartition(cluster.settings.topic("control"), 0, 3)]).values()
    cut.result()
    found = troubles(cluster.run("doctor", "--json", status=1))
    for status, fault, fix in (
        ("problem", "claims has message.timestamp.type=CreateTime", "type=LogAppendTime"),
        ("warning", "resolutions keeps records for 1 h", "retention.ms=604800000"),
        ("warning", "ledger has retention.ms=604800000", "retention.ms=-1"),
        ("warning", "rejected keeps 1,000,000 bytes", "retention.bytes=-1"),
        ("problem", "verdicts", "cleanup.policy=delete"),
        ("problem", "control/0 were deleted before a worker read them", "send them again"),
    ):
        assert any(each.startswith(status) and fault in each and fix in each for each in found), (
            fault
        )


@pytest.mark.services
@pytest.mark.parametrize(
    ("settings", "eviction", "persistence"),
    [
        ({"appendonly": "yes"}, ["ok"], "ok"),
        ({"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}, ["problem"], "warning"),
        ({"maxmemory": "1gb", "maxmemory-policy": "volatile-lru"}, ["warning"], "warning"),
        ({"maxmemory": "100kb"}, ["ok", "problem"], "warning"),
    ],
)
def test_redis_eviction_and_persistence(tmp_path, settings, eviction, persistence):
    with or_skip(), Redis(tmp_path, settings) as store:
        checks = check_redis(Settings(redis=store.url))
    assert [each.status for each in checks if each.subject == "Eviction"] == eviction
    assert [each.status for each in checks if each.subject == "Persistence"] == [persistence]
    assert all(each.fix for each in checks if each.status != "ok" and each.subject != "State")


@pytest.mark.parametrize(("seconds", "said"), [(0, "agree"), (3600, "ahead"), (-3600, "stands")])
def test_stamps_far_from_this_clock_are_reported(seconds, said):
    header = Timeline().folds[0].header
    header.clock = round((time.time() + seconds) * 1000)
    [check] = check_clock([header])
    assert said in check.found


def test_services_that_are_down_are_both_reported_without_their_secrets(tmp_path):
    nowhere = f"127.0.0.1:{free_port()}"
    flags = ("--kafka", nowhere, "--redis", f"redis://:hush@{nowhere}/0")
    done = run_cli("doctor", *flags, cwd=tmp_path)
    assert (done.returncode, done.stdout.count("cannot reach"), done.stdout.count("Fix:")) == (
        1,
        2,
        2,
    )
    assert "hush" not in done.stdout + done.stderr


def test_a_server_its_token_and_its_folder(tmp_path):
    token = create_token(tmp_path, "reader")
    with serve(tmp_path) as server:
        wait_until(lambda: server.http.get("/readyz").is_success)
        done = run_cli("doctor", "--strict", "--url", server.url, "--token", token, cwd=tmp_path)
        assert (done.returncode, "role: reader" in done.stdout) == (0, True)
        done = run_cli("doctor", "--url", server.url, cwd=tmp_path)
        assert (done.returncode, "--token-file" in done.stdout) == (1, True)
    assert run_cli("doctor", "--data", server.data, cwd=tmp_path).returncode == 0


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("filled")) as server:
        server.post([event for events in honest("ann") for event in events])
        assert server.process.stop() == 0
    return Path(server.data)


def change(statement):
    def harm(file):
        with closing(sqlite3.connect(file)) as db, db:
            assert db.execute(statement).rowcount

    return harm


@pytest.mark.parametrize(
    ("harm", "fix"),
    [
        (lambda file: file.write_bytes(b""), "restore"),
        (lambda file: os.truncate(file, file.stat().st_size // 2), "restore"),
        (change("UPDATE peers SET state = x'c1'"), "rebuild"),
        (change("UPDATE cells SET value = x'c1' WHERE hex(key) LIKE '63%'"), "rebuild"),
    ],
    ids=["empty", "cut", "peer", "claim"],
)
def test_a_damaged_store_is_a_problem_and_is_left_as_it_was(filled, tmp_path, harm, fix):
    file = shutil.copytree(filled, tmp_path / "data") / "store.sqlite"
    harm(file)
    before = file.read_bytes()

    done = run_cli("doctor", "--json", "--data", file.parent, cwd=tmp_path)

    assert done.returncode == 1
    assert all(each.startswith("problem Store") and fix in each for each in troubles(done))
    assert file.read_bytes() == before


def test_a_damaged_peer_in_redis_is_a_problem(cluster):
    cluster.create_topics(partitions=1)
    send_records(cluster, honest("ann"))
    drain(cluster)
    redis.Redis.from_url(cluster.settings.redis).hset(
        keys_of(cluster.settings, 0).peers, "ann", "x"
    )

    [found] = (each for each in check_redis(cluster.settings) if each.status == "problem")

    assert "'ann'" in found.found
    assert "rebuild" in found.fix
