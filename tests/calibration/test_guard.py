import json
import subprocess
import sys

import pytest

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.calibration.guard import Bin, classic_standing, decide, manifest
from tests.support.data import ROOT

VECTORS = (ROOT / "tests/vectors/uncertainty.jsonl").read_text().splitlines()


@pytest.mark.parametrize("vector", [json.loads(line) for line in VECTORS])
def test_vector(vector):
    policy = Policy(detector="threshold", **vector["policy"])
    result = manifest(
        classic_standing([Bin(**each) for each in vector["bins"]], policy),
        confidence=vector["confidence"],
        critical=vector["critical"],
        stake_binding=vector["stake_binding"],
        policy=policy,
    )
    assert (result.verdict, result.directive) == (vector["verdict"], vector["directive"])
    assert result.effective_confidence == pytest.approx(vector["effective_confidence"])


@pytest.mark.parametrize(
    ("standing", "factor"),
    [
        ("no_history", 0.1),
        ("accused", 0.2),
        ("small_sample", 0.3),
        ("mostly_untested", 0.3),
        ("untested_fare_badly", 0.3),
        ("hindsight", 0.3),
        ("trusted", 0.4),
    ],
)
def test_the_factors_are_policy(standing, factor):
    policy = Policy(
        no_history_factor=0.1, bluffer_factor=0.2, small_sample_factor=0.3, unstaked_factor=0.4
    )
    gate = decide(standing, stated=True, critical=True, stake_binding=False, policy=policy)
    assert gate.factor == factor


def test_the_digest_covers_every_input():
    inputs = {"confidence": 0.9, "critical": False, "stake_binding": False, "policy": Policy()}
    changes = [
        {},
        {"confidence": 0.8},
        {"critical": True},
        {"stake_binding": True},
        {"policy": Policy(tolerance=0.1)},
    ]
    digests = {manifest("accused", **inputs | change).digest for change in changes}
    assert len(digests) == len(changes)
    assert manifest("accused", **inputs).digest in digests
    assert manifest("trusted", **inputs).digest not in digests


def test_a_gap_equal_to_the_limit_is_no_accusation():
    assert classic_standing([Bin(0.9, 0.75, 40)], Policy()) == "trusted"


def test_the_guard_needs_no_runtime():
    code = (
        "import sys, bluffwatch.streams.calibration.guard;"
        "sys.exit(any(name.startswith('bluffwatch.workers') for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
