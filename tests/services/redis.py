"""A real redis-server, alone, as a cluster, or with a replica and sentinels."""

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
        password = self.settings.get("requirepass")
        # Saving a large state takes longer than the default 5 s.
        options = {"protocol": 2, "retry": None, "socket_timeout": 120}
        return redis.Redis(HOST, self.port, password=password, **options)


class Sentinel(Redis):
    """It keeps what it learns in its own configuration file."""

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        config = self.folder / "sentinel.conf"
        if not config.exists():
            lines = (f"{name} {value}\n" for name, value in self.settings.items() if name != "save")
            config.write_text("".join(lines))
        command = (program("redis-server"), config, "--sentinel")
        self.process = Process(command, self.folder / "sentinel.log", cwd=self.folder)
        self.process.wait_for_log("+monitor")


class Replicated:
    """Two nodes and three sentinels. `ports` are those of any relays in front of the nodes."""

    SERVICE = "fleet"

    def __init__(self, folder, ports=(0, 0), node_settings=None, sentinel_settings=None):
        folder = Path(folder)
        quick = {"repl-diskless-sync-delay": 0, **(node_settings or {})}
        self.nodes = [Redis(folder / f"node-{number}", quick) for number in range(2)]
        self._ports = [port or node.port for port, node in zip(ports, self.nodes, strict=True)]
        for node, port in zip(self.nodes, self._ports, strict=True):
            node.settings["replica-announce-port"] = port
        self.nodes[1].settings["replicaof"] = f"{HOST} {self._ports[0]}"
        watch = {
            f"sentinel monitor {self.SERVICE}": f"{HOST} {self._ports[0]} 2",
            f"sentinel down-after-milliseconds {self.SERVICE}": 2000,
            f"sentinel failover-timeout {self.SERVICE}": 4000,
            **(sentinel_settings or {}),
        }
        self.sentinels = [Sentinel(folder / f"sentinel-{number}", watch) for number in range(3)]
        hosts = ",".join(f"{HOST}:{each.port}" for each in self.sentinels)
        self.url = f"redis+sentinel://{hosts}/{self.SERVICE}"

    def __enter__(self):
        with ExitStack() as stack:
            for server in (*self.nodes, *self.sentinels):
                stack.enter_context(server)
            self.wait_until_whole()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _views(self):
        for sentinel in self.sentinels:
            if sentinel.process.running:
                with sentinel.client() as client:
                    yield client.sentinel_master(self.SERVICE), client.sentinel_slaves(self.SERVICE)

    @property
    def primary(self):
        """The node that the best informed sentinel names."""
        named = max((view for view, _ in self._views()), key=lambda view: view["config-epoch"])
        return self.nodes[self._ports.index(named["port"])]

    def fail_over(self):
        """Kill the primary, wait for the sentinels to promote the replica, and return the dead."""
        old = self.primary
        old.kill()
        wait_until(lambda: self.primary is not old, "the sentinels to promote the replica", 240)
        return old

    def restart(self, node):
        """Start a node in the role that the sentinels give it."""
        node.settings.pop("replicaof", None)
        if (primary := self.primary) is not node:
            node.settings["replicaof"] = f"{HOST} {self._ports[self.nodes.index(primary)]}"
        node.start()

    def wait_until_whole(self):
        """Until every sentinel knows the others, the same primary, and a replica in step."""

        def is_whole():
            views = list(self._views())
            return len({primary["port"] for primary, _ in views}) == 1 and all(
                (primary["flags"], primary["num-other-sentinels"]) == ("master", 2)
                and [(each["flags"], each["master-link-status"]) for each in replicas]
                == [("slave", "ok")]
                for primary, replicas in views
            )

        wait_until(is_whole, "the sentinels to agree", 240, pause=0.25)


@contextmanager
def redis_cluster(folder, shards=3, settings=None, *, spare=False):
    """A Redis Cluster's nodes, with the slots shared out evenly. A `spare` replicates the first."""
    with ExitStack() as stack:
        nodes = []
        for shard in range(shards + spare):
            own = {"cluster-enabled": "yes", "cluster-port": free_port(), **(settings or {})}
            nodes.append(stack.enter_context(Redis(Path(folder) / f"shard-{shard}", own)))
        clients = [stack.enter_context(node.client()) for node in nodes]
        seed = (HOST, nodes[0].port, nodes[0].settings["cluster-port"])
        for shard, client in enumerate(clients):
            slots = range(shard * _SLOTS // shards, (shard + 1) * _SLOTS // shards)
            if shard < shards:
                client.execute_command("CLUSTER", "ADDSLOTS", *slots)
            client.execute_command("CLUSTER", "MEET", *seed)
        wait_until(lambda: all(map(_sees_every_slot, clients)), "the Redis Cluster to form")
        if spare:
            clients[-1].execute_command("CLUSTER", "REPLICATE", clients[0].cluster("MYID"))
            wait_until(lambda: clients[-1].info().get("master_link_status") == "up", "the spare")
        yield nodes


def _sees_every_slot(client):
    return "cluster_state:ok" in str(client.execute_command("CLUSTER", "INFO"))
