"""`bluffwatch worker` as an operator meets it."""

import signal

import httpx
import pytest

from tests.services.process import HOST, free_port
from tests.support.worker import play, stored_peers, wait_for_resolved


@pytest.mark.parametrize("service", ["Kafka", "Redis"])
def test_an_unreachable_service_is_one_clear_line(cluster, service):
    nobody = f"{HOST}:{free_port()}"
    flag = ("--kafka", nobody) if service == "Kafka" else ("--redis", f"redis://u:hush@{nobody}")

    done = cluster.run("worker", *flag, status=1)

    assert done.stderr.startswith(f"bluffwatch: cannot reach {service} at {nobody}: ")
    assert done.stderr.count("\n") == 1
    assert "hush" not in done.stderr


def test_a_missing_setting_is_bad_usage(cluster):
    del cluster.env["BLUFFWATCH_REDIS"]

    assert "--redis" in cluster.run("worker", status=2).stderr


def test_it_creates_topics_serves_probes_and_stores_all_when_told_to_stop(cluster):
    url = f"http://{HOST}:{(port := free_port())}"
    worker = cluster.worker("--partitions", 3, "--metrics-port", port)
    worker.wait_for_log("working; ledger partitions: 0, 1, 2")
    play(cluster, 0, 10)
    wait_for_resolved(cluster, 40)
    with httpx.Client(base_url=url, trust_env=False) as http:
        worker.wait_until(lambda: http.get("/readyz").status_code == 200, "readiness")
        assert "bluffwatch_" in http.get("/metrics").text
    play(cluster, 10, 20)
    worker.wait_until(lambda: len(cluster.records("assessments")) == 80, "the assessments")

    worker.signal(signal.SIGTERM)

    assert worker.wait() == 0
    assert "Traceback" not in worker.log
    assert sum(peer.claims for peer in stored_peers(cluster).values()) == 80
    topics = cluster.admin().list_topics(timeout=60).topics
    sizes = {
        name.partition(".")[2]: len(topic.partitions)
        for name, topic in topics.items()
        if name.startswith(cluster.settings.prefix)
    }
    wide = ("claims", "resolutions", "capabilities", "ledger", "assessments", "verdicts")
    assert sizes == dict.fromkeys(wide, 3) | {"control": 1, "rejected": 1}
    assert [each.name for each in cluster.folder.iterdir()] == [worker.log_file.name]
