"""What `--help` tells a newcomer."""

import re

import click

from bluffwatch.workers.cli.main import TASKS
from tests.docs.reference import commands
from tests.support.files import run


def test_help_lists_each_command_under_its_task_with_a_whole_sentence():
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", run("--help").out, re.MULTILINE))
    for task, names in TASKS.items():
        assert re.findall(r"^  (\S+)", sections[task], re.MULTILINE) == list(names)
        assert not re.search(r"\.\.\.$", sections[task], re.MULTILINE)


def test_every_flag_says_what_it_does():
    flags = [(name, each) for name, found in commands() for each in found.params]
    options = [(name, each) for name, each in flags if isinstance(each, click.Option)]
    assert [(name, each.name) for name, each in options if not (each.help or each.hidden)] == []


def test_dashboard_does_not_tell_a_cluster_to_start_an_embedded_server(tmp_path):
    assert "start `bluffwatch serve`" in run("dashboard", "--data", tmp_path).err
    result = run("dashboard", "--data", tmp_path, "--kafka", "unused:1")
    assert (result.status, "sign in with a token" in result.err) == (1, True)


def test_applying_no_policy_asks_for_its_file():
    result = run("policy", "apply")
    assert (result.status, "FILE" in result.err.splitlines()[-1]) == (2, True)


def test_a_mistyped_command_is_met_with_the_nearest():
    result = run("explian", "ann")
    assert (result.status, "explain" in result.err) == (2, True)
