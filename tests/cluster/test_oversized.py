"""Small records that would cost a worker far more than they cost their sender."""

import json
from collections import Counter

import pytest

from tests.services.process import wait_until
from tests.support.oversized import LONG_HEADERS, array, cap, on_linux, peak_mib, zeros
from tests.support.worker import claim, drain, stored_peers

ROOMY = {"message.max.bytes": 400_000_000, "batch.size": 400_000_000, "linger.ms": 60_000}


@on_linux
def test_each_is_refused_in_little_memory_and_the_next_event_counts(cluster):
    cluster.create_topics(partitions=1)
    cloud_event = {f"ce_{name}": value for name, value in LONG_HEADERS.items()}
    zstd = ROOMY | {"compression.type": "zstd"}
    cluster.send("claims", [zeros(980_000)])
    cluster.send("claims", [zeros(60_000_000)], zstd)
    cluster.send("claims", [array(b"{}", 100_000)], headers=cloud_event)
    cluster.send("control", [zeros(140_000_000), zeros(10)], zstd)
    # Each is within the limits, and together they are 300 MB.
    for _ in range(3):
        cluster.send("claims", [b" " * 5_000_000] * 20, zstd)
    cluster.send("claims", [claim("ann", "next", 0.5)])

    worker = cap(cluster.worker())
    worker.wait_until(lambda: cluster.records("assessments"), "the next event")

    assert peak_mib(worker) < 300
    rejected = wait_until(lambda: len(found := cluster.read("rejected")) >= 64 and found)
    assert Counter(each["cause"] for each in rejected) == {"too_large": 64}
    messages = "\n".join(each["message"] for each in rejected)
    assert "the record unpacks to 600000" in messages
    assert "this record and the 1 after it were not read" in messages
    assert worker.stop() == 0


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_the_neighbours_in_a_large_batch_each_count_once(cluster, codec):
    cluster.create_topics(partitions=1)
    padded = [json.dumps(claim("ann", f"c{n}", 0.5)).encode() + b" " * 9000 for n in range(1000)]
    records = [*padded[:600], b" " * 9_000_000, *padded[600:]]
    cluster.send("claims", records, ROOMY | {"compression.type": codec}, headers={b"\xff": b""})

    drain(cluster)

    assert [(each["cause"], each["position"]["offset"]) for each in cluster.read("rejected")] == [
        ("too_large", 600)
    ]
    assert stored_peers(cluster)["ann"].claims == 1000
