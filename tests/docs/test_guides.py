"""The guides work as they are written, and print what they show."""

import json

import pytest

from tests.docs.follow import Reader, steps
from tests.support.data import ROOT
from tests.support.files import archive, claim, run, write
from tests.support.receiver import Receiver

PRODUCTION = ROOT / "docs/guides/production.md"
TEAMS = ROOT / "docs/guides/share-between-teams.md"
GUIDES = sorted(set(ROOT.glob("docs/guides/*.md")) - {PRODUCTION, TEAMS})
OTHERS = [ROOT / "README.md", ROOT / "docs/capabilities.md"]


@pytest.mark.parametrize("page", [*GUIDES, *OTHERS], ids=lambda path: path.stem)
def test_a_guide(page, tmp_path):
    assert any(step.prints for step in steps(page.read_text()))
    with Reader(tmp_path) as reader:
        reader.follow(page.read_text())


def test_going_to_production(cluster, tmp_path):
    settings = cluster.settings
    page = PRODUCTION.read_text().replace("localhost:9092", settings.kafka)
    with Reader(tmp_path, BLUFFWATCH_PREFIX=settings.prefix) as reader:
        reader.follow(page.replace("redis://localhost:6379", settings.redis))


def test_sharing_between_teams(tmp_path):
    with Receiver(lambda request: 200) as slack:
        hooks = {f"{name.upper()}_SLACK": f"{slack.url}/{name}" for name in ("search", "others")}
        with Reader(tmp_path, **hooks) as reader:
            reader.follow(TEAMS.read_text())
    assert [(each.path, b"search-ranker" in each.body) for each in slack.requests] == [
        ("/search", True)
    ]


def test_the_page_on_files(tmp_path):
    sample = {"id": 1, "output": {"completion": "Confidence: 80%"}, "scores": {"m": {"value": "C"}}}
    log = {
        "header.json": {"eval": {"task": "geo", "model": "lab/model"}},
        "samples/1_epoch_1.json": sample,
    }
    with Reader(tmp_path) as reader:
        members = {name: json.dumps(each) for name, each in log.items()}
        write(reader.folder, archive(members), "geo.eval")
        claims = write(reader.folder, [claim("pr-813", peer="coder")], "claims.jsonl")
        assert run("publish", claims, "--data", reader.folder / ".bluffwatch").status == 0
        reader.follow((ROOT / "docs/files.md").read_text())
    assert (
        run("peers", "--json", "--data", reader.folder / ".bluffwatch").peers["coder"]["accuracy"]
        == 1
    )


@pytest.mark.parametrize(
    "page",
    ["```sh\nfalse\ntrue\n```", "```python\n1 / 0\n```", "```sh\necho 1\n```\n```text\n2\n```"],
)
def test_a_page_that_misleads_fails(page, tmp_path):
    with Reader(tmp_path) as reader, pytest.raises(AssertionError):
        reader.follow(page)
