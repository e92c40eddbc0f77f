"""Record what this release stores and offers: see docs/compatibility.md."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import msgspec
import redis

import bluffwatch
from bluffwatch.client.spool import spool_folder
from bluffwatch.workers.api.tokens import create_token
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.observer import Observer
from bluffwatch.workers.cluster.redis.reader import RedisState
from bluffwatch.workers.embedded.database import FILE_NAME
from bluffwatch.workers.embedded.reader import Readers
from bluffwatch.workers.embedded.store import Store
from bluffwatch.workers.notify.endpoints import Endpoint
from bluffwatch.workers.notify.messages import Notice
from bluffwatch.workers.notify.outbox import Outbox, open_database
from tests.compat.interface import interface, wire_types
from tests.compat.readings import RELEASES, everything_in, plain, save
from tests.core.test_signing import OLD, registration
from tests.services.cluster import Cluster
from tests.support.server import serve
from tests.support.stories import POLICY, tell_everything
from tests.support.timeline import Timeline

HOOK = Endpoint("hook", "http://127.0.0.1/hook", history=True)


class Recorder(Timeline):
    def __init__(self, **options):
        self.events = []
        super().__init__(**options)

    def send(self, *events, **options):
        self.events += events
        super().send(*events, **options)


def story():
    """Long enough to fill pages of every kind. Its state is also taken half way."""
    line = Recorder(partitions=2, **POLICY | {"settled_claims_kept": 200})
    line.send(registration(OLD, "k") | {"subject_id": "auditor"})
    line.play("steady", 0.75, [True, True, False, True] * 300, domain="law")
    tell_everything(line, seed=1, steps=1200)
    line.store()
    half = [plain_copy(stored) for stored in line.state.stored]
    cuts = [len(records) for records in line.ledger]
    line.resolve("steady", "played-1190", False, revision=1)
    tell_everything(line, seed=2, steps=400)
    return line, half, cuts


def plain_copy(stored):
    return {"header": stored.header, "peers": dict(stored.peers), "cells": dict(stored.cells)}


def capture_killed(folder, data, records, inputs):
    """The store as a kill under load leaves it, with its state behind its ledger."""
    data.mkdir()
    with closing(Store(data, {}, Observer())) as store:
        store.commit(records[:2], [], inputs, 0, with_state=True)
        store.commit(records[2:], [], inputs, 0)
        assert store.is_behind
    file = (data / FILE_NAME).read_bytes()
    with closing(Readers(data)) as readers, readers.view() as snapshot:
        save(folder / "killed.gz", {"file": file, "reading": everything_in(Fleet(snapshot))})


def capture_embedded(folder, scratch, events):
    with serve(scratch) as server:
        server.post(events)
        with bluffwatch.Subscriber(server.url, position_file=folder / "position.json") as reader:
            assert reader.poll(30) and reader.poll(30)
        server.stop()
    with closing(Readers(server.data)) as readers, readers.view() as store:
        reading, verdicts = (
            everything_in(Fleet(store)),
            [body for _, body in store.outputs("verdicts", *store.bounds("verdicts"))],
        )
        capture_killed(folder, scratch / "killed", list(store.ledger()), len(events))
    assert not (server.data / f"{FILE_NAME}-wal").stat().st_size
    save(
        folder / "embedded.gz", {"file": (server.data / FILE_NAME).read_bytes(), "reading": reading}
    )
    with open_database(scratch / "notifier.sqlite") as db:
        notices = [(msgspec.json.decode(each, type=Notice), each) for each in verdicts[:5]]
        Outbox(db, HOOK).take(notices, "a cursor")
    file = (scratch / "notifier.sqlite").read_bytes()
    save(folder / "notifier.gz", {"file": file, "queued": verdicts[:5]})


def spooling_client(spool):
    """Nothing listens there."""
    return bluffwatch.Client("http://127.0.0.1:9", peer_id="ann", token="a token", spool=spool)


def capture_spool(folder, scratch):
    client = spooling_client(scratch / "spool")
    client.claim(0.9, claim_id="first")
    client.claim(0.8, claim_id="second")
    assert not client.close(0)
    files = {path.name: path.read_bytes() for path in spool_folder(scratch / "spool").iterdir()}
    save(folder / "spool.gz", files)


def capture_tokens(folder, scratch):
    path = scratch / "tokens.json"
    secrets = {
        "secret": create_token(path, "agent", "ann")[1],
        "teams_secret": create_token(path, "reader", teams=["search"])[1],
    }
    save(folder / "tokens.gz", {"file": path.read_bytes(), **secrets})


def capture_cluster(folder, scratch, events):
    kafka, url = os.environ["BLUFFWATCH_KAFKA"], os.environ["BLUFFWATCH_REDIS"]
    cluster = Cluster(kafka, url, f"release-{uuid4().hex[:8]}", scratch)
    cluster.create_topics(2)
    (scratch / "events.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(events))
    cluster.run("publish", scratch / "events.jsonl")
    cluster.drain()
    cluster.run("snapshot", scratch / "snapshot")
    shutil.copyfile(scratch / "snapshot", folder / "state.snapshot")
    prefix = cluster.settings.prefix.encode()
    with redis.Redis.from_url(url) as client, closing(RedisState(cluster.settings)) as state:
        keys = {
            key.removeprefix(prefix).decode(): value_of(client, key)
            for key in client.scan_iter(prefix + b":*")
        }
        save(folder / "redis.gz", {"keys": keys, "reading": everything_in(Fleet(state))})
    cluster.remove()


def value_of(client, key):
    match client.type(key):
        case b"hash":
            return list(client.hgetall(key).items())
        case b"zset":
            return client.zrange(key, 0, -1)
    return client.get(key)


def main(version):
    folder = RELEASES / version
    folder.mkdir(parents=True)
    (folder / "interface.json").write_text(json.dumps(interface(), indent=0) + "\n")
    (folder / "types.json").write_bytes(msgspec.json.encode(wire_types()) + b"\n")
    line, half, cuts = story()
    ledger = {"records": line.ledger, "half": half, "cuts": cuts}
    outputs = {"verdicts": plain(line.verdicts), "reading": everything_in(line.fleet)}
    save(folder / "ledger.gz", ledger | outputs)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        capture_tokens(folder, scratch)
        capture_spool(folder, scratch)
        capture_embedded(folder, scratch, line.events)
        capture_cluster(folder, scratch, line.events)


if __name__ == "__main__":
    main(sys.argv[1])
