import csv
import json

import pytest

from tests.support.files import replay
from tests.support.public_tools import FLAGGED, SETS, capability_columns, essence, files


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
