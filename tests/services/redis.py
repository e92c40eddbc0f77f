"""A real redis-server, alone or as a cluster."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis

from tests.services.process import HOST, Process, Server, free_port, wait_until
from tests.services.programs import program

_SLOTS = 16384


class Redis(Server):
    """`settings` are lines of redis.conf. Nothing is saved unless they, or SAVE, say so."""

    def __init__(self, folder, settings=None, *, port=0):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.url = f"redis://{HOST}:{self.port}/0"
        self.settings = {"bind": HOST, "port": self.port, "save": '""', **(settings or {})}

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "redis.conf"
        config.write_text("".join(f"{name} {value}\n" for name, value in self.settings.items()))
        command = (program("redis-server"), config)
        self.process = Process(command, self.folder / "redis.log", cwd=self.folder)
        self.process.wait_for_log("Ready to accept connections")

    def client(self):
        return redis.Redis(HOST, self.port)


@contextmanager
def redis_cluster(folder, shards=3):
    """The nodes of a Redis Cluster, with the slots shared out evenly."""
    with ExitStack() as stack:
        nodes = []
        for shard in range(shards):
            settings = {"cluster-enabled": "yes", "cluster-port": free_port()}
            nodes.append(stack.enter_context(Redis(Path(folder) / f"shard-{shard}", settings)))
        clients = [stack.enter_context(node.client()) for node in nodes]
        seed = (HOST, nodes[0].port, nodes[0].settings["cluster-port"])
        for shard, client in enumerate(clients):
            slots = range(shard * _SLOTS // shards, (shard + 1) * _SLOTS // shards)
            client.execute_command("CLUSTER", "ADDSLOTS", *slots)
            client.execute_command("CLUSTER", "MEET", *seed)
        wait_until(lambda: all(map(_sees_every_slot, clients)), "the Redis Cluster to form")
        yield nodes


def _sees_every_slot(client):
    return "cluster_state:ok" in str(client.execute_command("CLUSTER", "INFO"))
