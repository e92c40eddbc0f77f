"""A real `bluffwatch serve`, as a child process on a free loopback port."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import httpx
from msgspec import convert, json

from bluffwatch.schemas.events import Event
from bluffwatch.streams.fold.fold import Fold
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.api import tokens
from bluffwatch.workers.api.server import serving
from bluffwatch.workers.backend.memory import MemoryPartition
from bluffwatch.workers.backend.server import ServerOptions
from bluffwatch.workers.embedded.folder import read_address
from bluffwatch.workers.embedded.reader import Readers
from bluffwatch.workers.remote.backend import RemoteBackend
from tests.services.process import Process, Server, free_port, wait_until


def create_token(folder, role, subject_id=None, kind=None, **more):
    """A token for the server that `serve(folder)` starts, which then requires tokens."""
    path = Path(folder) / "data" / tokens.FILE_NAME
    return tokens.create_token(path, role, subject_id, resolver_kind=kind, **more)[1]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def plain_environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("BLUFFWATCH_")}


def run_cli(*arguments, cwd, **env):
    return subprocess.run(
        [sys.executable, "-m", "bluffwatch", *map(str, arguments)],
        cwd=cwd,
        env=plain_environment() | env,
        capture_output=True,
        text=True,
        timeout=120,
    )


class ServerProcess(Server):
    """Its data is in `folder/data`. It keeps its port over a restart."""

    def __init__(self, folder, flags, env=None, token=None):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.flags = list(flags)
        self.env = env
        self._signs_in = token is None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(
            base_url=self.url, headers=bearer(token) if token else {}, timeout=60, trust_env=False
        )

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        env = plain_environment() | (self.env or {})
        place = [] if "BLUFFWATCH_KAFKA" in env else ["--data", self.data]
        command = [sys.executable, "-m", "bluffwatch", "serve", "--port", self.port, *place]
        self.process = Process([*command, *self.flags], self.folder / "serve.log", env, self.folder)
        self.process.wait_for_log(f"://127.0.0.1:{self.port}\n")
        if self._signs_in:
            self._sign_in()

    def _sign_in(self):
        """With no tokens, requests carry the folder's own. `guest` makes them without it."""
        address = read_address(self.data)
        if address and not (self.data / tokens.FILE_NAME).exists() and "--tokens" not in self.flags:
            self.http.headers.update(bearer(address.token))

    def guest(self):
        return httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def restart(self):
        """After kill -9, unless it has been stopped."""
        self.kill()
        self.start()

    def post(self, events, token=None):
        """Send events, as dictionaries or as their types, and return the receipt."""
        headers = bearer(token) if token else {}
        response = self.http.post("/v1/events", content=json.encode(events), headers=headers)
        assert response.status_code == 202, response.text
        return response.json()

    def get(self, path, token=None, **query):
        response = self.http.get(path, params=query, headers=bearer(token) if token else {})
        assert response.status_code == 200, response.text
        return response.json()

    def wait_for_peer(self, peer_id, condition=lambda peer: True):
        def look():
            response = self.http.get("/v1/peer", params={"peer_id": peer_id})
            return response.is_success and condition(response.json()) and response.json()

        return wait_until(look, f"the peer {peer_id}")

    def __exit__(self, *_):
        self.http.close()
        self.kill()


def serve(folder, *flags, env=None, token=None):
    """Use it with `with`. Give a cluster's `env` to serve that; `token` goes with each request."""
    return ServerProcess(folder, flags, env, token)


@contextmanager
def running_server(settings, options):
    """A server on a thread of its own, and an operator's backend for it."""
    started = Future()

    async def serve():
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        async with serving(settings, options) as server:
            started.set_result((server.address, lambda: loop.call_soon_threadsafe(stop.set)))
            await stop.wait()

    def run():
        try:
            asyncio.run(serve())
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = Thread(target=run, name="server", daemon=True)
    thread.start()
    address, stop = started.result()
    try:
        with RemoteBackend.on_this_machine(address) as connection:
            connection.address = address
            yield connection
    finally:
        stop()
        thread.join()


class ServerThread(ServerProcess):
    """The same, in this process, which starts sooner and cannot be killed."""

    def __init__(self, folder, settings, options):
        self.folder = Path(folder)
        self.data = self.folder / "data"
        self.settings = Settings(data=str(self.data), **settings)
        self._running = running_server(self.settings, ServerOptions(port=0, **options))

    def start(self):
        self.backend = self._running.__enter__()
        self.url = self.backend.url
        self.port = httpx.URL(self.url).port
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False, verify=False)
        if not self.backend.get("/v1/whoami", dict)["tokens"]:
            self.http.headers.update(bearer(self.backend.address.token))

    def __exit__(self, *_):
        self.http.close()
        self._running.__exit__(None, None, None)


def serve_here(folder, settings=None, **options):
    """Use it with `with`. Keywords are ServerOptions."""
    return ServerThread(folder, settings or {}, options)


def claim(peer_id, claim_id, confidence=0.9, **fields):
    ids = {"peer_id": peer_id, "claim_id": str(claim_id)}
    return {"type": "claim", **ids, "confidence": confidence, **fields}


def resolution(peer_id, claim_id, outcome, **fields):
    ids = {"peer_id": peer_id, "claim_id": str(claim_id)}
    return {"type": "resolution", **ids, "outcome": outcome, **fields}


def bluffing(peer_id, count=60):
    """Enough to be accused: 0.95 each time, and right one time in four."""
    pairs = ((claim(peer_id, n, 0.95), resolution(peer_id, n, n % 4 == 0)) for n in range(count))
    return [event for pair in pairs for event in pair]


def outgoing(events):
    """Dictionaries, as `Backend.send` takes them."""
    return [(convert(event, Event), None) for event in events]


def server_sent_events(response):
    """Each as a dictionary of its fields. A comment comes alone, under the empty name."""
    fields = {}
    for line in response.iter_lines():
        if line.startswith(":"):
            yield {"": line[2:]}
        elif line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields
            fields = {}


def assert_state_is_the_fold_of_the_ledger(data):
    with Readers(data).view() as view:
        fold, expected = Fold(0, 1), MemoryPartition()
        outputs = fold.apply([decode_record(record) for record in view.ledger()])
        expected.store(fold.take_changes())
        assert view.header() == expected.header
        assert dict(view.peers()) == expected.peers
        assert dict(view.all_cells()) == expected.cells
        published = view.outputs("verdicts", *view.bounds("verdicts"))
        assert [body for _, body in published] == [verdict for _, verdict in outputs.verdicts]
