"""Senders may use any client, and what is wrong with one record touches no other."""

import asyncio
import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import Producer

from tests.services.fixtures import or_skip
from tests.services.kafka import java_command
from tests.support.worker import claim, drain, resolution, stored_peers


def record_of(peer):
    claims = [claim(peer, f"c{n}", 0.95) for n in range(60)]
    return {
        "claims": claims,
        "resolutions": [resolution(peer, f"c{n}", n % 3 == 0) for n in range(60)],
    }


def send_from_java(cluster, topic, events):
    address, name = cluster.settings.kafka, cluster.settings.topic(topic)
    with or_skip():
        tool = "org.apache.kafka.tools.ConsoleProducer"
        command = java_command(tool, "--bootstrap-server", address, "--topic", name)
    subprocess.run(command, input="\n".join(map(json.dumps, events)), text=True, check=True)


def test_every_client_and_codec_is_handled_the_same_with_no_key(cluster):
    cluster.create_topics()
    codecs = ("none", "gzip", "snappy", "lz4", "zstd")
    for topic in ("claims", "resolutions"):
        send_from_java(cluster, topic, record_of("java")[topic])
        for codec in codecs:
            cluster.send(topic, record_of(codec)[topic], {"compression.type": codec})
        cluster.send(topic, [record_of("array")[topic]])
        headers = {"ce_specversion": "1.0", "ce_type": topic[:-1], "ce_source": "s", "ce_id": topic}
        untyped = [{k: v for k, v in e.items() if k != "type"} for e in record_of("cloud")[topic]]
        cluster.send(topic, [untyped], headers=headers)

    drain(cluster)

    peers = stored_peers(cluster)
    assert peers.keys() == {"java", "array", "cloud", *codecs}
    figures = {(p.claims, p.resolved, round(p.brier, 9), p.verdict) for p in peers.values()}
    assert figures == {(60, 60, 0.6025, "SYSTEMATIC_BLUFFER")}
    assessments = cluster.records("assessments")
    assert len(assessments) == 60 * len(peers)
    assert all(each.key().decode() == json.loads(each.value())["peer_id"] for each in assessments)


def test_an_aborted_transaction_counts_for_nothing(cluster):
    cluster.create_topics()
    producer = Producer(cluster.client_config | {"transactional.id": cluster.settings.prefix})
    producer.init_transactions()
    endings = {"kept": producer.commit_transaction, "dropped": producer.abort_transaction}
    for peer, end in endings.items():
        producer.begin_transaction()
        producer.produce(cluster.settings.topic("claims"), json.dumps(claim(peer, "c", 0.5)))
        producer.flush()
        end()

    drain(cluster)

    assert stored_peers(cluster).keys() == {"kept"}


@pytest.mark.parametrize("codec", [None, "gzip"])
def test_a_header_name_that_is_not_utf_8_stops_nothing(cluster, codec):
    class Latin1(str):
        def encode(self, *_):
            return super().encode("latin-1")

    async def send():
        async with AIOKafkaProducer(bootstrap_servers=cluster.settings.kafka) as producer:
            for name in ("before", Latin1("café"), "after"):
                batch = producer.create_batch()
                batch._builder = _DefaultRecordBatchBuilderPy(2, bool(codec), 0, -1, -1, 0, 1 << 20)
                for number in range(3):
                    value = json.dumps(claim("ann", f"{name}{number}", 0.5)).encode()
                    headers = [(name, b"")] if number == 1 else []
                    batch.append(timestamp=None, key=None, value=value, headers=headers)
                topic = cluster.settings.topic("claims")
                await (await producer.send_batch(batch, topic, partition=0))

    cluster.create_topics()
    asyncio.run(send())

    drain(cluster)

    assert stored_peers(cluster)["ann"].claims == len(cluster.records("assessments")) == 9
    assert cluster.read("rejected") == []


def test_bad_records_are_rejected_with_cause_and_position_and_neighbours_kept(cluster):
    cluster.create_topics()
    bad = [
        (b'{"type": "claim", ', "malformed"),
        (b"\xff\xfe\x00", "malformed"),
        (None, "malformed"),
        (b'{"type":"claim","peer_id":"a","claim_id":"nan","confidence":NaN}', "invalid"),
        (claim("ann", "range", 1.5), "invalid"),
        (claim("ann", "large", 0.5, padding="x" * 900_000), "too_large"),
        (resolution("ann", "c0", True), "wrong_topic"),
        ({"type": "rumour"}, "unknown_type"),
    ]
    records = []
    for number, (record, _) in enumerate(bad):
        records += [record, claim("ann", f"c{number}", 0.5)]
    records.append([claim("ann", "left", 0.5), 7, claim("ann", "right", 0.5)])
    cluster.send("claims", records, partition=1, timestamp=4_000_000_000_000)
    # Only the fold can know that this one is wrong.
    cluster.send("control", [{"type": "pardon", "peer_id": "nobody"}])

    drain(cluster)

    rejections = cluster.read("rejected")
    found = {(*each["position"].values(), each["cause"]) for each in rejections}
    claims = cluster.settings.topic("claims")
    assert found == {
        *((claims, 1, 2 * number, 0, cause) for number, (_, cause) in enumerate(bad)),
        (claims, 1, 2 * len(bad), 1, "invalid"),
        (cluster.settings.topic("control"), 0, 0, 0, "unknown_peer"),
    }
    assert max(len(each["payload"]) for each in rejections) <= 2048
    soon = datetime.now(UTC) + timedelta(minutes=1)
    assert all(datetime.fromisoformat(each["at"]) < soon for each in rejections)
    ann = stored_peers(cluster)["ann"]
    assert (ann.claims, ann.resolved) == (len(bad) + 2, 0)
