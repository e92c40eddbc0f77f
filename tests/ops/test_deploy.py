"""The files of deploy/ and docker-compose.yml, as far as they can be tried without an engine."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import httpx
import kubernetes_validate
import pytest
import yaml

from bluffwatch.transport.settings import NAMES
from bluffwatch.workers.cli.main import bluffwatch
from bluffwatch.workers.notify.endpoints import read_endpoints
from tests.services.fixtures import need
from tests.services.process import HOST, Process, free_port, wait_until
from tests.support.ops import DEPLOY, ROOT, get
from tests.support.receiver import Receiver
from tests.support.server import bearer, plain_environment, serve

RULES = DEPLOY / "prometheus/bluffwatch.rules.yml"
ROUTING = DEPLOY / "alertmanager/alertmanager.yml"


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_command_line(arguments, variables):
    """Every flag parses, and every variable is one that the command reads."""
    command = bluffwatch.get_command(click.Context(bluffwatch), arguments[0])
    command.make_context(arguments[0], list(arguments[1:]))
    known = {f"BLUFFWATCH_{name.upper()}" for name in NAMES} | {p.envvar for p in command.params}
    assert set(variables) - known <= {"BLUFFWATCH_WEBHOOK_SECRET", "BLUFFWATCH_TOKENS"}


def test_the_rules_pass_their_unit_tests():
    succeed(need("promtool"), "check", "rules", "--lint-fatal", RULES)
    succeed(need("promtool"), "test", "rules", RULES.with_name("bluffwatch.tests.yml"))
    succeed(need("promtool"), "check", "config", "--syntax-only", RULES.with_name("prometheus.yml"))


def test_each_alert_has_a_unit_test_and_a_runbook_entry():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}
    runbook = (ROOT / "docs/runbook.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^#+ (Bluffwatch\w+)$", runbook, re.MULTILINE)) == set(alerts)
    tests = RULES.with_name("bluffwatch.tests.yml").read_text()
    for name, rule in alerts.items():
        assert rule["annotations"]["runbook"].endswith(f'"docs/runbook.md" }}}}#{name.lower()}')
        assert name in tests


def test_the_rules_name_only_metrics_that_exist():
    page = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    used = set(re.findall(r"(?<![:\w])bluffwatch_\w+", RULES.read_text()))
    assert len(used) > 15
    assert [name for name in used if f"`{name.removesuffix('_bucket')}`" not in page] == []


@pytest.mark.parametrize(("severity", "receiver"), [("critical", "page"), ("warning", "ticket")])
def test_only_a_critical_alert_pages(severity, receiver):
    test = ("config", "routes", "test", f"--config.file={ROUTING}", f"severity={severity}")
    assert succeed(need("amtool"), *test).strip() == receiver


def test_a_second_critical_peer_is_an_incident_of_its_own(tmp_path):
    config, address = yaml.safe_load(ROUTING.read_text()), f"{HOST}:{free_port()}"
    config["route"]["routes"][0] |= {"group_wait": "0s", "group_interval": "1s"}
    with Receiver() as pager:
        config["receivers"][0]["webhook_configs"] = [{"url": pager.url}]
        (tmp_path / "routing.yml").write_text(yaml.safe_dump(config))
        flags = ("--config.file=routing.yml", "--storage.path=.", "--cluster.listen-address=")
        command = (need("prometheus-alertmanager"), *flags, f"--web.listen-address={address}")
        alertmanager = Process(command, tmp_path / "log", cwd=tmp_path)
        try:
            alertmanager.wait_until(lambda: get(f"http://{address}/-/ready"), "it to listen")
            for count, peer_id in enumerate(("ann", "bob"), 1):
                labels = {"alertname": "BluffwatchPeerCritical", "area": "peer", "peer_id": peer_id}
                labels |= {"severity": "critical", "kind": "concealment"}
                httpx.post(f"http://{address}/api/v2/alerts", json=[{"labels": labels}])
                wait_until(lambda count=count: len(pager.accepted()) >= count, "the page")
        finally:
            alertmanager.kill()

    # PagerDuty and Opsgenie tell incidents apart by this key.
    assert len({page["groupKey"] for page in pager.accepted()}) == 2


def test_run_starts_in_a_clone_with_autocrlf_and_passes_over_a_python_with_no_wheels(tmp_path):
    source, clone, folder = tmp_path / "source", tmp_path / "clone", tmp_path / "bin"
    for name in ("run", ".gitattributes", "pyproject.toml", "deploy/requirements.lock"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    (source / "deploy/bootstrap.py").write_text("import sys; sys.exit(f'on {sys.executable}')")
    git = (need("git"), "-c", "core.autocrlf=true")
    for command in (("init",), ("add", "."), ("checkout-index", "--all", f"--prefix={clone}/")):
        succeed(*git, *command, cwd=source)
    folder.mkdir()
    (folder / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 15, 0)")
    (folder / "python3").write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec {sys.executable} "$@"\n')
    (folder / "python3").chmod(0o755)
    (folder / "python3.13").symlink_to(sys.executable)
    env = {"PATH": f"{folder}{os.pathsep}{os.defpath}"}

    done = subprocess.run([clone / "run"], env=env, capture_output=True, text=True, check=False)

    assert done.stderr == f"on {folder / 'python3.13'}\n"


def test_compose_is_valid_and_keeps_to_loopback():
    show = (need("docker-compose"), "config", "--format", "json")
    services = json.loads(succeed(*show, cwd=ROOT, env=plain_environment()))["services"]
    assert services["worker"]["deploy"]["replicas"] == 2
    # `down` passes over a service whose profile is not named, and so does `config`.
    assert (
        services.keys()
        == yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"].keys()
    )
    assert services["demo"]["deploy"]["replicas"] == 0
    for name, service in services.items():
        assert ("healthcheck" in service) != (name in ("tokens", "demo")), name
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        for volume in service.get("volumes", ()):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        if "build" in service and name != "tokens":
            check_command_line(service["command"], service["environment"])
    assert read_endpoints(DEPLOY / "compose/webhooks.toml") == []


def test_composes_first_tokens_are_made_once_and_open_the_server(tmp_path):
    (tmp_path / "scrape").mkdir()
    tokens = {"BLUFFWATCH_TOKENS": str(tmp_path / "tokens.json")}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for _ in range(2):
        script = ("sh", DEPLOY / "compose/first-tokens.sh", "scrape")
        assert not succeed(*script, cwd=tmp_path, env=plain_environment() | tokens | path)
    assert len(json.loads((tmp_path / "tokens.json").read_text())["tokens"]) == 2
    with serve(tmp_path, env=tokens) as server:
        with server.guest() as guest:
            assert guest.get("/metrics").status_code == 401
        for file, role, mode in (
            ("operator.token", "operator", 0o600),
            ("scrape/token", "reader", 0o644),
        ):
            token = (tmp_path / file).read_text().strip()
            assert stat.S_IMODE((tmp_path / file).stat().st_mode) == mode
            assert server.get("/v1/whoami", token)["role"] == role
        assert "bluffwatch_ready" in server.http.get("/metrics", headers=bearer(token)).text


def test_the_manifests_fit_the_kubernetes_schema_and_the_command_line():
    folder = DEPLOY / "kubernetes"
    files = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    assert {*files, "kustomization.yaml"} == {file.name for file in folder.iterdir()}
    resources = [each for file in files for each in yaml.safe_load_all((folder / file).read_text())]
    [settings] = (each["data"] for each in resources if each["kind"] == "ConfigMap")
    pods = []
    for resource in resources:
        kubernetes_validate.validate(resource, "1.30", strict=True)
        pods += filter(None, [resource.get("spec", {}).get("template")])
    assert len(pods) == 3
    deployments = {r["metadata"]["name"]: r["spec"] for r in resources if r["kind"] == "Deployment"}
    assert deployments["bluffwatch-worker"]["strategy"] == {"type": "Recreate"}
    for pod in pods:
        [container] = pod["spec"]["containers"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert container["resources"].keys() == {"requests", "limits"}
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert container[probe]["httpGet"]["port"] == container["ports"][0]["name"]
        check_command_line(container["args"], [*settings, *(v["name"] for v in container["env"])])


def test_what_the_dockerfile_copies_builds_the_whole_package(tmp_path):
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.search(r"^USER [1-9]\d*", dockerfile.rpartition("\nFROM ")[2], re.MULTILINE)
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", dockerfile, re.MULTILINE)
    copied = {name for sources in copies for name in sources.split()}
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    source = tmp_path / "source"
    for name in copied:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            skipped = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=skipped)
        else:
            shutil.copy(ROOT / name, source / name)
    packages = ("schemas", "streams", "workers")
    wanted = {
        f"bluffwatch/{file.relative_to(source)}"
        for package in packages
        for file in (source / package).rglob("*")
        if file.is_file()
    }
    build = ("-m", "build", "--wheel", "--outdir", tmp_path)
    succeed(sys.executable, *build, cwd=source)
    [wheel] = tmp_path.glob("*.whl")
    assert wanted - set(zipfile.ZipFile(wheel).namelist()) == set()
