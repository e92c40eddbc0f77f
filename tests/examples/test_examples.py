import re
import subprocess
import sys

import pytest

from tests.support.data import ROOT
from tests.support.server import plain_environment, serve


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "policy.toml").write_text("declaration_grace_seconds = 0.5")
    with serve(folder, "--policy", folder / "policy.toml") as running:
        yield running


def run(server, name):
    path = ROOT / "examples" / name
    done = subprocess.run(
        [sys.executable, path] if name.endswith(".py") else [path],
        env=plain_environment() | {"BLUFFWATCH_URL": server.url, "no_proxy": "127.0.0.1"},
        cwd=server.folder,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_five_lines(server):
    assert run(server, "five_lines.py").startswith("UNCALIBRATED_PEER: read its 0.95 as 0.")
    assert server.wait_for_peer("researcher")["accuracy"] == 0


def test_curl(server):
    output = run(server, "curl.sh")
    assert '"directive":"DISCOUNT"' in output
    assert '"kind":"calibration_divergence"' in output


def test_opentelemetry_agent(server):
    run(server, "otel_agent.py")
    peer = server.wait_for_peer("support-bot", lambda peer: peer["alerts"])
    assert peer["undeclared"] == ["issue_refund"]
    assert peer["capability_verdict"] == "CONCEALMENT_SUSPECTED"


def test_langgraph_supervisor(server):
    stated, assessed = map(int, re.findall(r"(\d+) of 150", run(server, "langgraph_supervisor.py")))
    assert assessed > stated + 10
