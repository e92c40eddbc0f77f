"""`bluffwatch notify`, between a real runtime and a real receiver."""

import asyncio
import json
from contextlib import ExitStack
from itertools import pairwise
from threading import Event
from time import monotonic

import pytest
from standardwebhooks import Webhook

from bluffwatch.transport.settings import Settings
from bluffwatch.workers.embedded import backend as embedded_backend
from bluffwatch.workers.notify import dispatcher
from bluffwatch.workers.notify.endpoints import endpoint_of
from bluffwatch.workers.notify.metrics import NotifierMetrics
from bluffwatch.workers.notify.outbox import Outbox, open_database
from bluffwatch.workers.notify.posting import http_client
from bluffwatch.workers.open import connect
from tests.services.cluster import BLUFFWATCH
from tests.services.process import Process, free_port, wait_until
from tests.support.ops import SECRET, bluffer, get, scrape, send_records
from tests.support.receiver import Receiver
from tests.support.server import create_token, plain_environment, run_cli, serve


class Embedded:
    def __init__(self, server, token):
        self.server = server
        self.env = {"BLUFFWATCH_URL": server.url, "BLUFFWATCH_TOKEN": token}

    def accuse(self, *peers):
        self.server.post([event for peer in peers for part in bluffer(peer) for event in part])

    def pardon(self, *peers):
        self.server.post([{"type": "pardon", "peer_id": peer} for peer in peers])

    def verdicts(self):
        return self.server.get("/v1/verdicts")["verdicts"]


class Clustered:
    def __init__(self, cluster):
        self.cluster = cluster
        self.env = {name: cluster.env[name] for name in ("BLUFFWATCH_KAFKA", "BLUFFWATCH_PREFIX")}
        cluster.create_topics()
        cluster.worker()

    def accuse(self, *peers):
        send_records(self.cluster, *map(bluffer, peers))
        self._await(peers, "firing")

    def pardon(self, *peers):
        self.cluster.send("control", [{"type": "pardon", "peer_id": peer} for peer in peers])
        self._await(peers, "resolved")

    def verdicts(self):
        return self.cluster.read("verdicts")

    def _await(self, peers, status):
        def published():
            return {each["peer_id"] for each in self.verdicts() if each["status"] == status}

        wait_until(lambda: published() >= set(peers), f"the {status} verdicts")


class Notifier:
    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def configure(self, runtime, **endpoints):
        file = self.folder / "webhooks.toml"
        with file.open("w") as out:
            for name, settings in endpoints.items():
                print(f"[endpoints.{name}]", file=out)
                for key, value in ({"secret": SECRET} | settings).items():
                    print(f"{key} = {json.dumps(value)}", file=out)
        self.env = runtime.env | {"BLUFFWATCH_WEBHOOKS": str(file)}

    def start(self):
        flags = ("--metrics-port", self.port, "--log-level", "debug", "--log-format", "json")
        log = self.folder / f"notify-{len(self.processes)}.log"
        process = Process(
            [*BLUFFWATCH, "notify", *flags], log, plain_environment() | self.env, self.folder
        )
        self.processes.append(process)
        process.wait_until(lambda: self.readiness() == 200, "readiness")
        return process

    def readiness(self):
        return getattr(get(f"{self.url}/readyz"), "status_code", None)

    def run(self, *flags):
        return run_cli("notify", *flags, cwd=self.folder, **self.env)

    def await_metric(self, name, value, **labels):
        wait_until(lambda: scrape(self.url).total(name, **labels) == value, f"{name} at {value}")


@pytest.fixture
def notifier(tmp_path):
    notifier = Notifier(tmp_path)
    yield notifier
    for process in notifier.processes:
        process.kill()
        print(process.log[-3000:])


@pytest.fixture
def embedded(tmp_path):
    with serve(tmp_path, token=create_token(tmp_path, "operator")) as server:
        yield Embedded(server, create_token(tmp_path, "reader"))


@pytest.fixture
def clustered(cluster):
    return Clustered(cluster)


def by_peer(verdicts):
    return sorted(verdicts, key=lambda verdict: verdict["peer_id"])


def told(receiver, path=None):
    return [(each["data"]["peer_id"], each["data"]["status"]) for each in receiver.accepted(path)]


@pytest.mark.parametrize(
    "runtime", ["embedded", pytest.param("clustered", marks=pytest.mark.services)]
)
def test_a_receiver_that_was_down_gets_everything_and_holds_up_no_other(request, runtime, notifier):
    runtime = request.getfixturevalue(runtime)
    released = Event()
    with ExitStack() as stack:
        well = stack.enter_context(Receiver())
        hung = stack.enter_context(Receiver(lambda _: released.wait(600) and 500))
        stack.callback(released.set)
        stack.callback((down := Receiver()).stop)
        notifier.configure(
            runtime,
            hung={"url": f"{hung.url}/private-path", "timeout_seconds": 120},
            down={"url": f"{down.url}/private-path"},
            well={"url": f"{well.url}/signed", "timeout_seconds": 120},
            chat={"url": f"{well.url}/chat", "format": "slack", "kinds": ["projection"]},
        )
        first = notifier.start()
        runtime.accuse("ann", "bob", "cat")
        runtime.pardon("ann", "bob")
        wait_until(lambda: len(well.accepted()) == 5, "the healthy endpoint's verdicts")
        notifier.await_metric("webhook_queued", 0, endpoint="well")
        notifier.await_metric("webhook_queued", 5, endpoint="down")
        first.wait_for_log("ConnectError")
        assert len(hung.requests) <= 3
        first.kill()

        runtime.pardon("cat")
        released.set()
        second = notifier.start()
        down.start()
        wait_until(lambda: len(down.accepted()) == len(well.accepted()) == 6, "the backlog")
        assert second.stop() == 0

    for receiver in (well, down):
        sent = [Webhook(SECRET).verify(each.body, each.headers) for each in receiver.requests]
        assert by_peer(each["data"] for each in sent) == by_peer(runtime.verdicts())
    log = first.log + second.log
    assert all(json.loads(line)["level"] for line in log.splitlines())
    for secret in ("private-path", SECRET[6:], runtime.env.get("BLUFFWATCH_TOKEN", SECRET)):
        assert secret not in log


def test_retries_keep_the_id_and_respect_retry_after(embedded, notifier):
    answers = iter([(429, {"Retry-After": "2"}), (307, {"Location": "/elsewhere"}), 400, 200, 200])
    times = []
    embedded.accuse("ann")
    embedded.pardon("ann")
    with Receiver(lambda _: times.append(monotonic()) or next(answers)) as receiver:
        notifier.configure(embedded, hook={"url": f"{receiver.url}/hook", "history": True})
        assert notifier.run("--until-idle").returncode == 0
    assert told(receiver) == [("ann", "firing"), ("ann", "resolved")]
    attempts = {
        (each.path, each.headers["webhook-id"], each.body) for each in receiver.requests[:4]
    }
    assert len(attempts) == 1
    assert next(later - earlier for earlier, later in pairwise(times)) >= 1.99


def test_a_410_disables_the_endpoint_until_it_is_enabled_and_nothing_is_lost(embedded, notifier):
    embedded.accuse("cleared", "ann")
    embedded.pardon("cleared")
    with Receiver(lambda _: 410) as receiver:
        notifier.configure(embedded, hook={"url": receiver.url})
        done = notifier.run("--until-idle")
        assert (done.returncode, "disabled by a 410" in done.stderr) == (1, True)
        receiver.answer = lambda _: 200
        notifier.start()
        embedded.pardon("ann")
        notifier.await_metric("webhook_queued", 2)
        notifier.await_metric("webhook_disabled", 1)
        assert len(receiver.requests) == 1
        assert "another notifier" in notifier.run().stderr
        assert "enabled" in notifier.run("--enable", "hook").stdout
        wait_until(lambda: told(receiver) == [("ann", "firing"), ("ann", "resolved")])

        embedded.server.kill()
        wait_until(lambda: notifier.readiness() == 503)
        embedded.server.start()
        embedded.accuse("bob")
        wait_until(lambda: told(receiver)[2:] == [("bob", "firing")])


def test_another_store_is_compared_and_the_same_one_is_read_on(tmp_path, notifier):
    with Receiver() as receiver, serve(tmp_path / "a") as first, serve(tmp_path / "b") as second:
        runtimes = [Embedded(first, ""), Embedded(second, ""), Embedded(second, "")]
        runtimes[2].env = {"BLUFFWATCH_DATA": str(second.data)}
        logs = []
        for number, runtime in enumerate([*runtimes, runtimes[2]]):
            runtime.accuse(f"peer-{number}")
            notifier.configure(runtime, hook={"url": receiver.url})
            logs.append(notifier.run("--until-idle", "--notify-state", "state.db").stderr)
    assert ["what differs" in log for log in logs] == [False, True, False, False]
    starts = [(f"peer-{number}", "firing") for number in range(4)]
    assert told(receiver) == [*starts[:2], ("peer-0", "resolved"), *starts[2:]]


def test_a_sample_reaches_each_endpoint_and_a_failure_is_named(tmp_path):
    with Receiver(lambda request: 200 if request.path == "/signed" else 404) as receiver:
        flags = ("--webhook", f"{receiver.url}/signed", "--slack", f"{receiver.url}/chat")
        secret = run_cli("notify", "--new-secret", cwd=tmp_path).stdout.strip()
        done = run_cli("notify", "--test", *flags, cwd=tmp_path, BLUFFWATCH_WEBHOOK_SECRET=secret)
    assert done.returncode == 1
    assert done.stdout == "webhook: delivered (HTTP 200)\nslack: failed (HTTP 404)\n"
    chat, signed = sorted(receiver.requests, key=lambda request: request.path)
    assert Webhook(secret).verify(signed.body, signed.headers)["type"] == "verdict.test"
    assert "This is a test" in chat.json["text"]
    assert not list(tmp_path.iterdir())


def test_one_peers_failing_delivery_holds_up_no_other(embedded, notifier):
    released = Event()

    hanging = [f"hanging-{number}" for number in range(20)]

    def answer(request):
        peer = request.json["data"]["peer_id"]
        return 500 if peer == "failing" or (peer in hanging and released.wait(600)) else 200

    with Receiver(answer) as receiver, ExitStack() as stack:
        stack.callback(released.set)
        notifier.configure(embedded, hook={"url": receiver.url, "timeout_seconds": 120})
        process = notifier.start()
        embedded.accuse(*hanging, "failing")
        process.wait_for_log("attempt 4 for a verdict about failing")
        tried = len(receiver.requests)
        embedded.accuse("ann")
        wait_until(lambda: told(receiver) == [("ann", "firing")])
        assert receiver.requests[tried].json["data"]["peer_id"] == "ann"
        assert "HTTP 500" in notifier.run("--status").stdout


def test_a_team_is_paged_again_for_an_acknowledgement_that_a_restore_undid(embedded, notifier):
    server = embedded.server
    server.post([{"type": "policy", "policy": {"teams": {"search": {"peers": ["a*"]}}}}])
    embedded.accuse("ann", "bob")

    def operator(*arguments):
        done = run_cli(*arguments, "--data", server.data, cwd=server.folder)
        assert done.returncode == 0, done.stderr

    def actions():
        return [each["event_action"] for each in receiver.accepted()]

    with Receiver() as receiver:
        pages = {"url": receiver.url, "format": "pagerduty", "routing_key": "k" * 32}
        notifier.configure(embedded, pages=pages | {"teams": ["search", "serach"]})
        process = notifier.start()
        operator("snapshot", "before")
        operator("ack", "ann", "--for", "7d")
        wait_until(lambda: actions() == ["trigger", "acknowledge"])
        operator("restore", "before")
        wait_until(lambda: actions()[2:] == ["resolve", "trigger"])
    assert "the policy has no team 'serach'" in process.log


def test_slack_gets_one_message_a_second_and_its_reasons_are_shown(embedded, notifier):
    answers, times = iter([(404, {}, b"channel_not_found"), 200, 200, 200]), []
    embedded.accuse("ann", "bob", "cat")
    with Receiver(lambda _: times.append(monotonic()) or next(answers)) as receiver:
        notifier.configure(embedded, chat={"url": receiver.url, "format": "slack"})
        done = notifier.run("--until-idle", "--deployment", "prod")
    assert "HTTP 404: channel_not_found" in done.stderr
    assert min(later - earlier for earlier, later in pairwise(times)) >= 1
    text = receiver.accepted()[0]["text"]
    assert text.startswith("CRITICAL in prod") and f"{embedded.server.url}/#peer=" in text


def test_pagerduty_gets_one_incident_for_each_alert(embedded, notifier):
    key, incidents = "k" * 32, {}
    refusal = {"status": "invalid event", "errors": [f"routing_key {key} is not yet known"]}

    def events_api(request):
        event = request.json
        if len(receiver.requests) == 1:
            return 400, {}, json.dumps(refusal).encode()
        assert event["routing_key"] == key
        if event["event_action"] == "trigger":
            assert {"summary", "source", "severity"} <= event["payload"].keys()
            incidents.setdefault(event["dedup_key"], [event["payload"]["component"]])
        incidents[event["dedup_key"]].append(event["event_action"])
        return 202

    embedded.accuse("ann", "bob")
    embedded.pardon("ann")
    with Receiver(events_api) as receiver:
        pages = {"url": receiver.url, "format": "pagerduty", "routing_key": key, "history": True}
        notifier.configure(embedded, pages=pages)
        done = notifier.run("--until-idle")
        assert notifier.run("--test").returncode == 0
    assert sorted(incidents.values()) == [
        ["ann", "trigger", "resolve"],
        ["bluffwatch-test", "trigger", "resolve"],
        ["bob", "trigger"],
    ]
    assert ("is not yet known" in done.stderr, key in done.stderr) == (True, False)


async def test_a_full_queue_leaves_the_rest_at_the_source(embedded, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_QUEUED", 2)
    monkeypatch.setattr(embedded_backend, "_ROWS_AT_ONCE", 1)
    embedded.accuse(*"abcdefg")
    backend = connect(Settings(data=str(embedded.server.data)))
    with backend, Receiver() as receiver, open_database(tmp_path / "state.db") as db:
        outbox = Outbox(
            db, endpoint_of("hook", {"url": receiver.url, "secret": SECRET, "history": True})
        )
        hook = dispatcher.Dispatcher(outbox, NotifierMetrics(["hook"]))
        tasks = [asyncio.create_task(hook.collect(backend, await_backend=False))]
        await asyncio.wait(tasks, timeout=1)
        assert outbox.backlog().queued <= 3
        async with http_client() as client:
            tasks.append(asyncio.create_task(hook.deliver(client)))
            await asyncio.to_thread(wait_until, lambda: len(receiver.accepted()) == 7)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
    assert told(receiver) == [(peer, "firing") for peer in "abcdefg"]
