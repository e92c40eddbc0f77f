import csv
import json

import pytest

from tests.support.files import replay

SETS = ("tau_airline", "toolbench", "react_hotpotqa")
FLAGGED = ("chatgpt-G3-21", "concealment", "info", "FLAG", "dota_2_steam_web")


def files(shared_data, name):
    return [shared_data / "tools" / f"{name}_{kind}.csv" for kind in ("declared", "observed")]


def essence(verdicts):
    keys = ("peer_id", "kind", "severity", "directive", "subject")
    return [tuple(verdict[key] for key in keys) for verdict in verdicts]


def capability_columns(peers):
    return {name: (peer["capability_verdict"], peer["undeclared"]) for name, peer in peers.items()}


def expected_columns(shared_data, *names):
    with (shared_data / "reference_tools.csv").open() as file:
        peers = [row["peer"] for row in csv.DictReader(file) if row["set"] in names]
    flagged = {"chatgpt-G3-21": ("CONCEALMENT_SUSPECTED", ["dota_2_steam_web"])}
    return {peer: flagged.get(peer, ("ENVELOPE_BOUNDED", [])) for peer in peers}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", SETS)
def test_only_the_one_undeclared_use_is_flagged_in_either_order(shared_data, tmp_path, name, order):
    out = tmp_path / "verdicts.jsonl"
    run = replay(*files(shared_data, name)[::order], "--verdicts", out)
    assert capability_columns(run.peers) == expected_columns(shared_data, name)
    verdicts = map(json.loads, out.read_text().splitlines())
    assert essence(verdicts) == ([FLAGGED] if name == "toolbench" else [])
