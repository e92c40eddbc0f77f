"""The system under test: a broker, a Redis, relays in front of both, and rigged workers."""

import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis

from bluffwatch.workers.cluster import layout
from tests.faults.relay import Relay
from tests.services.cluster import Cluster
from tests.services.kafka import Kafka
from tests.services.process import HOST, wait_until
from tests.services.redis import Redis
from tests.services.shared import ROOT

PARTITIONS = 4
WORKERS = 3
GRACE_SECONDS = 2
_PATIENCE = 280


class Rig:
    def __init__(self, folder, kafka, store, kafka_relay, redis_relay):
        self.folder = folder
        self.kafka, self.redis = kafka, store
        self.kafka_relay, self.redis_relay = kafka_relay, redis_relay
        policy = folder / "policy.toml"
        policy.write_text(f"declaration_grace_seconds = {GRACE_SECONDS}\n")
        # The harness and the load go straight to the services, and the workers through the relays.
        self.cluster = Cluster(kafka.internal_address, store.url, "faults", folder)
        self._launcher = Cluster(
            f"{HOST}:{kafka_relay.port}",
            f"redis://{HOST}:{redis_relay.port}/0",
            "faults",
            folder,
            policy=str(policy),
        )
        self.env = self._launcher.env
        self.env |= {"PYTHONPATH": str(ROOT), "RIGGED_FOLDER": str(folder)}
        self.client = store.client()
        self.workers = []

    def add_worker(self):
        rigged = (sys.executable, "-m", "tests.faults.rigged")
        self.workers.append(self._launcher.start("worker", program=rigged))

    def order(self, worker, action, step):
        """Have the worker kill or freeze itself at a step, and wait until it has."""
        order = self.folder / f"order.{worker.pid}"
        draft = order.with_name("order.draft")
        draft.write_text(f"{action} {step}")
        draft.replace(order)
        worker.wait_until(lambda: not order.exists(), f"the step {step}", _PATIENCE)

    def hold(self, topic):
        """Keep every worker from reading this input topic, or with "" let them."""
        (self.folder / "held.draft").write_text(topic)
        (self.folder / "held.draft").replace(self.folder / "held")

    def stored(self):
        """Each partition's owner and offset, or None unless Redis has them all, up to date."""
        with suppress(redis.ConnectionError):
            keys = (layout.keys_of(self.cluster.settings, n).state for n in range(PARTITIONS))
            fields = (layout.OWNER, layout.OFFSET, layout.READY_AT)
            rows = [self.client.hmget(key, fields) for key in keys]
            if all(offset and int(offset) >= int(ready or 0) for _, offset, ready in rows):
                return [(owner, int(offset)) for owner, offset, _ in rows]
        return None

    def wait_for_progress(self, former_owners=()):
        """Wait until every partition has been committed again, by none of `former_owners`."""
        first, moved = {}, set()

        def all_moved():
            self.check_workers()
            for number, (owner, offset) in enumerate(self.stored() or ()):
                began_at = first.setdefault((number, owner), offset)
                if owner not in former_owners and offset > began_at:
                    moved.add(number)
            return len(moved) == PARTITIONS

        wait_until(all_moved, "every partition to move", _PATIENCE, pause=0.05)

    def settle(self):
        for worker in self.workers:
            worker.wait_for_log("working;", _PATIENCE)
        self.wait_for_progress()

    def owners(self):
        return {owner for owner, _ in wait_until(self.stored, "the state", _PATIENCE)}

    def check_workers(self):
        for worker in self.workers:
            assert worker.running, f"a worker ended by itself:\n{worker.log[-3000:]}"

    def wait_for_complaints(self, since):
        """Wait until a worker has logged trouble after `since`, which `complaints` gave."""
        wait_until(lambda: self.complaints() > since, "a worker to notice", _PATIENCE)

    def complaints(self):
        return sum(each.log.count(" warning ") for each in self._launcher.processes)

    def crashes(self):
        return [each.log[-3000:] for each in self._launcher.processes if "Traceback" in each.log]

    def drain(self):
        """Stop the workers, and let one more finish what they left."""
        self.check_workers()
        for worker in self.workers:
            assert worker.stop() == 0, worker.log[-3000:]
        self.workers.clear()
        rigged = (sys.executable, "-m", "tests.faults.rigged")
        last = self._launcher.start("worker", "--until-idle", program=rigged)
        assert last.wait(10 * _PATIENCE) == 0, last.log[-3000:]

    def close(self):
        self._launcher.kill_all()
        self.client.close()


@contextmanager
def open_rig(folder):
    folder = Path(folder)
    with ExitStack() as stack:
        kafka_relay, redis_relay = stack.enter_context(Relay()), stack.enter_context(Relay())
        store = stack.enter_context(Redis(folder / "redis"))
        kafka = stack.enter_context(Kafka(folder / "kafka", advertised_port=kafka_relay.port))
        kafka_relay.target, redis_relay.target = kafka.port, store.port
        rig = Rig(folder, kafka, store, kafka_relay, redis_relay)
        stack.callback(rig.close)
        rig.cluster.create_topics(PARTITIONS)
        yield rig
