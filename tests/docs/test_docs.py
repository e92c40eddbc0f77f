import doctest
import json
import re
from importlib import import_module

import pytest

from bluffwatch.streams.base.cells import CellKind
from bluffwatch.workers.api.openapi import openapi_json
from tests.docs.reference import commands, pages
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def code_of(path):
    """Its code blocks and its inline code, each on lines of its own."""
    return "\n".join(re.findall(r"```(?s:.*?)```|`[^`]+`", path.read_text()))


def test_the_generated_pages_are_current():
    for path, text in pages():
        assert path.read_text() == text, "run: python -m tests.docs.reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?://)([^)\s]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), target


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[2:] if f"({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", [PAGES[0], *PAGES[2:]], ids=lambda path: path.name)
def test_the_commands_and_flags_that_a_page_shows_exist(page):
    flags = {name: {f for each in found.params for f in each.opts} for name, found in commands()}
    for line in re.findall(r"(?:^|`)bluffwatch ([a-z][^`#|\n]*)", code_of(page), re.MULTILINE):
        names = [name for name in flags if f"{line} ".startswith(f"{name} ")]
        assert names or any(name.startswith(line) for name in flags), line
        for name in names:
            assert set(re.findall(r"--[a-z-]+", line)) <= flags[name], line


def test_the_page_on_http_names_every_route():
    named = set(re.findall(r"/[\w/.-]+", code_of(ROOT / "docs/http.md")))
    routes = {re.sub(r"{.*}", "ID", path) for path in json.loads(openapi_json())["paths"]}
    assert routes - named == set()


def test_the_table_of_cells_has_every_letter():
    import_module("bluffwatch.streams.fold.fold")
    named = set(re.findall(r"`(.)`", (ROOT / "docs/compatibility.md").read_text()))
    assert len(CellKind.all) > 30
    assert set(CellKind.all) - named == set()


def test_the_guards_page_runs_as_shown():
    result = doctest.testfile(str(ROOT / "docs" / "guards.md"), module_relative=False)
    assert (result.failed, result.attempted > 10) == (0, True)
