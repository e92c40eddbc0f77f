"""Real workers, scraped by a real Prometheus, whose alerts go through a real Alertmanager.

The rules are the shipped file. The routing is the shipped file with shorter waits.
"""

import json
import re
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from tests.services.fixtures import need
from tests.services.process import HOST, Process, free_port, wait_until
from tests.support.ops import DEPLOY, SECRET, bluffer, get, honest, scrape, send_records
from tests.support.receiver import Receiver
from tests.support.server import run_cli, serve

# The commented lines that give the team `search` its own pager.
TEAM_EXAMPLE = re.compile(r"(?m)^( +)# (?=routes:|.*team=|.*: page-search)")
OF_ACTS = ("alerts_acknowledged", "stake_left")
LINKS = {"dashboard_url": "https://watch.example", "runbook_url": "https://wiki.example/runbook"}


class Monitoring:
    def __init__(self, folder, receiver, ports):
        self.receiver = receiver
        self.processes = []
        self.alertmanager = self._start_alertmanager(folder)
        self.prometheus = self._start_prometheus(folder, ports)
        self.addresses = (self.alertmanager, self.prometheus)

    def _start_alertmanager(self, folder):
        shipped = (DEPLOY / "alertmanager/alertmanager.yml").read_text()
        config = yaml.safe_load(TEAM_EXAMPLE.sub(r"\1", shipped))
        for route in (config["route"], *config["route"]["routes"]):
            route |= {"group_wait": "4s", "group_interval": "1s"}
        for each in config["receivers"]:
            each["webhook_configs"] = [{"url": f"{self.receiver.url}/{each['name']}"}]
        flags = (f"--storage.path={folder / 'alerts'}", "--cluster.listen-address=")
        return self._start("prometheus-alertmanager", folder, config, flags)

    def _start_prometheus(self, folder, ports):
        targets = [f"{HOST}:{port}" for port in ports]
        shipped = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
        labels = {"deployment": "prod", **LINKS}
        assert labels.keys() == shipped["global"]["external_labels"].keys()
        alertmanagers = [{"static_configs": [{"targets": [self.alertmanager]}]}]
        config = {
            "global": {
                "scrape_interval": "2s",
                "evaluation_interval": "500ms",
                "external_labels": labels,
            },
            "rule_files": [str(DEPLOY / "prometheus/bluffwatch.rules.yml")],
            "alerting": shipped["alerting"] | {"alertmanagers": alertmanagers},
            "scrape_configs": [
                {"job_name": "bluffwatch", "static_configs": [{"targets": targets}]}
            ],
        }
        flags = (f"--storage.tsdb.path={folder / 'series'}", "--rules.alert.resend-delay=1s")
        return self._start("prometheus", folder, config, flags)

    def _start(self, name, folder, config, flags):
        address, file = f"{HOST}:{free_port()}", folder / f"{name}.yml"
        file.write_text(yaml.safe_dump(config))
        command = (need(name), f"--config.file={file}", f"--web.listen-address={address}", *flags)
        self.processes.append(Process(command, folder / f"{name}.log", cwd=folder))
        return address

    def query(self, expression):
        response = get(f"http://{self.prometheus}/api/v1/query", params={"query": expression})
        if response is None or response.status_code == 503:
            return []
        assert response.status_code == 200, response.text
        return [each for each in response.json()["data"]["result"] if each["value"][1] != "NaN"]

    def value(self, expression):
        return next((float(each["value"][1]) for each in self.query(expression)), None)

    def await_evaluations(self):
        """Until the rules have run again on what Prometheus has now."""
        latest = "max(timestamp(job_partition:bluffwatch_peers:held))"
        now = self.value("vector(time())")
        wait_until(lambda: self.value(latest) > now + 1, "the rules to be evaluated")

    def notifications(self, receiver):
        return self.receiver.accepted(f"/{receiver}")

    def paged(self):
        """The alerts that the latest page says are firing."""
        alerts = [each["alerts"] for each in self.notifications("page")] or [[]]
        labels = [alert["labels"] for alert in alerts[-1] if alert["status"] == "firing"]
        return sorted((each["alertname"], each.get("peer_id")) for each in labels)


def is_ready(address):
    return getattr(get(f"http://{address}/-/ready"), "is_success", False)


@pytest.fixture
def monitoring(tmp_path):
    with ExitStack() as stack:

        def start(ports):
            monitoring = Monitoring(tmp_path, stack.enter_context(Receiver()), ports)
            for process in monitoring.processes:
                stack.callback(process.kill)
            for process, address in zip(monitoring.processes, monitoring.addresses, strict=True):
                process.wait_until(lambda at=address: is_ready(at), "it was ready")
            return monitoring

        yield start


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/bluffwatch.json").read_text())
    queries = [each["expr"] for panel in dashboard["panels"] for each in panel.get("targets", ())]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, _, label = variable["query"].removeprefix("label_values(")[:-1].rpartition(", ")
            queries.append(f"count by ({label}) ({series})")
    values = {"$job": "bluffwatch", "$team": ".*", "$peer": ".+", "$__rate_interval": "5m"}
    for name, value in values.items():
        queries = [query.replace(name, value) for query in queries]
    return queries


def test_from_a_bluffer_to_one_page_and_a_full_dashboard(cluster, monitoring):
    cluster.create_topics()
    ports = [free_port() for _ in range(4)]
    workers = [cluster.worker("--metrics-port", port) for port in ports[:2]]
    watch = monitoring(ports)
    cluster.env["BLUFFWATCH_WEBHOOK_SECRET"] = SECRET
    cluster.start("notify", "--webhook", f"{watch.receiver.url}/hook", "--metrics-port", ports[2])
    cluster.start("serve", "--port", ports[3])
    wait_until(lambda: watch.value("count(bluffwatch_partitions_owned == 1)") == 2, "two owners")

    send_records(cluster, bluffer("bluffer"), *(honest(f"honest-{n}") for n in range(6)))
    wait_until(lambda: watch.paged() == [("BluffwatchPeerCritical", "bluffer")], "the page")

    queries = dashboard_queries()
    assert len(queries) > 25
    # These need judges and approvals, which tests/server/test_metrics.py has, or the test of teams.
    later = ("bluffwatch_resolver_", "approved_checked", *OF_ACTS)
    for query in queries:
        if any(name in query for name in later):
            watch.query(query)
            continue
        wait_until(lambda query=query: watch.query(query), f"data from {query}")
    wait_until(lambda: watch.query("sum(bluffwatch_events_total) >= 1400"), "the count of events")

    # The bluffer's worker leaves, and then the other too.
    urls = [f"http://{HOST}:{port}" for port in ports]
    owner = wait_until(
        lambda: [n for n in (0, 1) if scrape(urls[n]).matching("peer_info", peer_id="bluffer")]
    )[0]
    assert workers[owner].stop() == 0
    wait_until(lambda: scrape(urls[1 - owner]).total("peers") == 7, "the partition to move")
    workers[1 - owner].kill()
    wait_until(lambda: watch.value("job:bluffwatch_partitions_unwatched:count") == 2, "the outage")
    watch.await_evaluations()
    assert watch.value('count(ALERTS{peer_id="bluffer", alertstate="firing"})') == 1
    assert watch.value('sum(changes(ALERTS_FOR_STATE{peer_id="bluffer"}[1h]))') == 0
    assert len(watch.notifications("page")) == 1

    cluster.worker("--metrics-port", ports[0])
    cluster.send("control", [{"type": "pardon", "peer_id": "bluffer"}])
    wait_until(lambda: watch.notifications("page")[-1]["status"] == "resolved", "the all-clear")
    assert (len(watch.notifications("page")), watch.notifications("ticket")) == (2, [])


def test_a_broken_resolver_that_makes_half_the_fleet_look_bad_is_one_page(cluster, monitoring):
    cluster.create_topics()
    records = [honest(f"peer-{number}") for number in range(24)]
    for _, resolutions in records[::2]:
        for resolution in resolutions:
            resolution["outcome"] = not resolution["outcome"]
    send_records(cluster, *records)
    cluster.worker("--metrics-port", port := free_port(), "--peer-series", 20)
    wait_until(lambda: scrape(f"http://{HOST}:{port}").total("peers_alerting") == 12)
    watch = monitoring([port])

    def muted():
        response = get(f"http://{watch.alertmanager}/api/v2/alerts")
        alerts = response.json() if response and response.is_success else []
        return sum(bool(alert["status"]["inhibitedBy"]) for alert in alerts)

    wait_until(lambda: watch.paged() and muted() == 12, "the page, and the peers' alerts")
    watch.await_evaluations()
    assert watch.paged() == [("BluffwatchFleetWide", None)]
    assert len(watch.receiver.requests) == 1


def test_the_right_team_is_paged_once_and_not_while_it_has_acknowledged(tmp_path, monitoring):
    teams = {name: {"peers": [f"{name}-*"]} for name in ("search", "pay")}
    with serve(tmp_path) as server:
        watch = monitoring([server.port])

        def accuse(peer_id):
            server.post([event for part in bluffer(peer_id) for event in part])

        def told(receiver):
            pages = watch.notifications(receiver)
            return [(each["commonLabels"]["peer_id"], each["status"]) for each in pages]

        server.post([{"type": "policy", "policy": {"teams": teams}}])
        server.post([{"type": "stake_grant", "peer_id": "pay-1", "grant_id": "g", "amount": 5}])
        accuse("search-a&b")
        [page] = wait_until(lambda: watch.notifications("page-search"), "the team's page")
        assert page["commonLabels"].items() >= {"deployment": "prod", "team": "search"}.items()
        assert not page["commonLabels"].keys() & LINKS.keys()
        links = page["commonAnnotations"]
        assert links["dashboard"] == "https://watch.example/#peer=search-a%26b"
        assert links["runbook"] == "https://wiki.example/runbook#bluffwatchpeercritical"

        done = run_cli("ack", "search-a&b", "--for", "7d", "--data", server.data, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        # Another team's page takes as long as a second one for this peer would.
        accuse("pay-1")
        wait_until(lambda: told("page") and len(told("page-search")) > 1, "the other team's page")
        assert told("page") == [("pay-1", "firing")]
        assert told("page-search") == [("search-a&b", "firing"), ("search-a&b", "resolved")]
        assert watch.value('sum(bluffwatch_alerts_firing{team="search"})') == 1
        for query in dashboard_queries():
            if any(name in query for name in OF_ACTS):
                assert watch.query(query), query

        soon = datetime.now(UTC) + timedelta(seconds=2)
        server.post([{"type": "acknowledge", "peer_id": "search-a&b", "until": soon}])
        wait_until(lambda: told("page-search")[2:] == [("search-a&b", "firing")], "its end")
        assert len(watch.receiver.requests) == 4
