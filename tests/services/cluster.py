"""One deployment under its own prefix: real worker processes, the CLI, and librdkafka."""

import asyncio
import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import redis
from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cluster.kafka.admin import group_of, open_admin
from bluffwatch.workers.cluster.kafka.topics import ensure_topics
from tests.services.process import Process, wait_until

BLUFFWATCH = (sys.executable, "-m", "bluffwatch")
_PATIENCE = 120


async def create_topics(settings, partitions):
    async with open_admin(settings) as admin:
        await ensure_topics(admin, partitions)


class Cluster:
    """`settings` are further bluffwatch settings, by name."""

    def __init__(self, kafka, redis, prefix, folder, **settings):
        values = {"kafka": kafka, "redis": redis, "prefix": prefix, **settings}
        self.settings = Settings(**values)
        self.folder = folder
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("BLUFFWATCH_")}
        self.env |= {f"BLUFFWATCH_{name.upper()}": str(value) for name, value in values.items()}
        self.processes = []
        self.client_config = {"bootstrap.servers": kafka, "log_level": 0}

    def run(self, *arguments, status=0, stdin=""):
        """Run a command to its end. `status=None` accepts any exit status."""
        done = subprocess.run(
            [*BLUFFWATCH, *map(str, arguments)],
            env=self.env,
            cwd=self.folder,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=2 * _PATIENCE,
            check=False,
        )
        assert status in (None, done.returncode), f"exit {done.returncode}: {done.stderr[-4000:]}"
        return done

    def start(self, *arguments, program=BLUFFWATCH):
        """Start a command in the background. It is killed when the test ends."""
        log = self.folder / f"{self.settings.prefix}-{arguments[0]}-{len(self.processes)}.log"
        process = Process([*program, *arguments], log, self.env, self.folder)
        self.processes.append(process)
        return process

    def worker(self, *arguments):
        return self.start("worker", *arguments)

    def drain(self, *arguments):
        """Fold and store all that has been sent."""
        return self.run("worker", "--until-idle", *arguments)

    def wait_for_workers(self, count):
        """Until the group has this many members, and each has partitions."""
        admin, group = self.admin(), group_of(self.settings)

        def shared_out():
            with suppress(KafkaException):
                members = admin.describe_consumer_groups([group])[group].result().members
                return [bool(each.assignment.topic_partitions) for each in members] == [
                    True
                ] * count

        wait_until(shared_out, f"{count} workers to have partitions")

    def peers(self):
        """`peers --json`, by peer id."""
        report = json.loads(self.run("peers", "--json").stdout)
        return {peer["peer_id"]: peer for peer in report["peers"]}

    def create_topics(self, partitions=2):
        """As a worker would, but with few partitions, which is quicker."""
        asyncio.run(create_topics(self.settings, partitions))

    def send(self, topic, values, config=None, **message):
        """One record, with no key, for each value: bytes as they are, anything else as JSON."""
        failures = []
        producer = Producer(self.client_config | {"enable.idempotence": True} | (config or {}))
        # Otherwise librdkafka looks for the topic only after a second.
        producer.list_topics(self.settings.topic(topic), _PATIENCE)
        for value in values:
            data = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            producer.produce(
                self.settings.topic(topic),
                data,
                on_delivery=lambda error, _: error and failures.append(error),
                **message,
            )
        assert producer.flush(_PATIENCE) == 0, "Kafka did not acknowledge every record"
        assert not failures, failures[0]

    def records(self, topic):
        """Every record that the topic holds now, as librdkafka's messages."""
        name = self.settings.topic(topic)
        reading = {"group.id": f"{name}.test", "enable.auto.commit": False, "fetch.wait.max.ms": 20}
        consumer = Consumer(self.client_config | reading | {"enable.partition.eof": True})
        try:
            unread = set(consumer.list_topics(name, _PATIENCE).topics[name].partitions)
            consumer.assign([TopicPartition(name, partition, -2) for partition in unread])
            records, deadline = [], time.monotonic() + _PATIENCE
            while unread:
                assert time.monotonic() < deadline, f"cannot read {name} to its end"
                for record in consumer.consume(10_000, 0.05):
                    if record.error():
                        unread.discard(record.partition())
                    else:
                        records.append(record)
            return records
        finally:
            consumer.close()

    def read(self, topic):
        """Every record that the topic holds now, as JSON."""
        return [json.loads(record.value()) for record in self.records(topic)]

    def admin(self):
        return AdminClient(self.client_config)

    def wipe_redis(self):
        """Delete this prefix's keys, all at once."""
        with redis.Redis.from_url(self.settings.redis) as client:
            if keys := list(client.scan_iter(f"{self.settings.prefix}:*", 1000)):
                client.unlink(*keys)

    def kill_all(self):
        for process in self.processes:
            process.kill()

    def remove(self):
        """Leave nothing behind on services that others share."""
        self.kill_all()
        self.wipe_redis()
        admin = self.admin()
        topics = admin.list_topics(timeout=_PATIENCE).topics
        if ours := [name for name in topics if name.startswith(f"{self.settings.prefix}.")]:
            for deletion in admin.delete_topics(ours).values():
                with suppress(KafkaException):
                    deletion.result()
