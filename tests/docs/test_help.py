"""What `--help` tells a newcomer."""

import re

from bluffwatch.workers.cli.main import TASKS
from tests.support.files import run


def test_help_lists_each_command_under_its_task_with_a_whole_sentence():
    sections = dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", run("--help").out, re.MULTILINE))
    for task, commands in TASKS.items():
        assert re.findall(r"^  (\S+)", sections[task], re.MULTILINE) == list(commands)
        assert not re.search(r"\.\.\.$", sections[task], re.MULTILINE)


def test_a_mistyped_command_is_met_with_the_nearest():
    result = run("explian", "ann")
    assert (result.status, "explain" in result.err) == (2, True)
