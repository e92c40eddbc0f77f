"""`publish` into an embedded server's folder, which answers with the fold's refusals."""

import pytest

from tests.support.files import claim, replay, resolution, run, write


def peers_in(folder):
    return run("peers", "--json", "--data", folder).peers


@pytest.mark.parametrize("flags", [[], ["--backfill"]])
def test_the_folds_refusals_are_shown_with_their_lines(tmp_path, flags):
    events = [claim("c1"), resolution("c1"), resolution("c1", False), claim("c2")]
    path, folder = write(tmp_path, events, "events.jsonl"), tmp_path / "data"
    result = run("publish", path, "--data", folder, "--strict", *flags)
    assert result.status == 1
    assert f"{path}, line 3: conflict" in result.err
    assert "3 events sent, 1 rejected" in result.err
    assert peers_in(folder) == replay(path).peers


def test_a_control_event_acts_on_the_resolutions_before_it(tmp_path):
    events = [each for n in range(40) for each in (claim(f"c{n}"), resolution(f"c{n}", False))]
    path = write(tmp_path, [*events, {"type": "pardon", "peer_id": "ada"}], "events.jsonl")
    assert run("publish", path, "--data", tmp_path / "data", "--strict").status == 0
    peer = peers_in(tmp_path / "data")["ada"]
    assert peer["first_accused_after"] is not None
    assert peer["verdict"] != "SYSTEMATIC_BLUFFER"


def test_a_table_is_corrected_with_a_revision(tmp_path):
    folder, header = tmp_path / "data", "peer,question,confidence,outcome\n"
    for outcome, flags, status in (
        ("", [], 0),
        (1, [], 0),
        (0, [], 1),
        (0, ["--set=revision=1"], 0),
    ):
        path = write(tmp_path, f"{header}ada,q,0.9,{outcome}\n")
        assert run("publish", path, "--data", folder, "--strict", *flags).status == status
    peer = peers_in(folder)["ada"]
    assert (peer["claims"], peer["resolved"], peer["accuracy"]) == (1, 1, 0)
