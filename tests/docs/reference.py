"""The pages of the manual that are made from the code: `python -m tests.docs.reference`."""

from dataclasses import fields
from inspect import cleandoc

import click
from msgspec import json

from bluffwatch.schemas.policy import Policy
from bluffwatch.transport.settings import NAMES, SECRETS, Settings
from bluffwatch.workers.backend.policy_file import descriptions
from bluffwatch.workers.cli.main import TASKS, bluffwatch
from tests.support.data import ROOT

MARK = "<!-- From here on, made by: python -m tests.docs.reference -->\n"


def commands(group=bluffwatch, path=()):
    """Each command that can be run, with the words that name it."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def _paragraph(text):
    """Click keeps the lines of a paragraph that begins with a backspace: those are examples."""
    return f"```sh{text[1:]}\n```" if text.startswith("\b") else " ".join(text.split())


def _flags(command):
    context = click.Context(command)
    return [
        record
        for each in command.params
        if isinstance(each, click.Option) and each.name not in (*NAMES, "config")
        if (record := each.get_help_record(context))
    ]


def _command_section(name, command):
    context = click.Context(command)
    arguments = " ".join(command.collect_usage_pieces(context)[1:])
    paragraphs = [*map(_paragraph, cleandoc(command.help).split("\n\n"))]
    flags = _flags(command)
    if name == "replay":
        shared = _flags(dict(commands())["publish"])
        flags = [each for each in flags if each not in shared]
        paragraphs.append("It takes the flags of [`publish`](#publish-file), except `--backfill`.")
    text = "\n\n".join([f"### `{f'{name} {arguments}'.strip()}`", *paragraphs]) + "\n"
    rows = [[f"`{flag}`", " ".join(about.split())] for flag, about in flags]
    return text + ("\n" + table(["Flag", "Meaning"], rows) if rows else "")


def commands_page():
    settings = [
        [
            f"`{each.name}`" + (f", `{each.name}_file`" if each.name in SECRETS else ""),
            each.metadata["about"] + (f" Default: `{each.default}`." if each.default else ""),
        ]
        for each in fields(Settings)
    ]
    parts = ["", table(["Setting", "Meaning"], settings)]
    for task, names in TASKS.items():
        parts.append(f"## {task}\n")
        parts += [_command_section(*each) for each in commands() if each[0].split()[0] in names]
    return "\n".join(parts)


def policy_page():
    def default(value):
        if isinstance(value, dict) and value:
            return "see `policy show`"
        if isinstance(value, float) and value >= 86_400:
            return f"{value / 86_400:g} days"
        return f"`{json.encode(value).decode()}`"

    rows = [
        [f"`{name}`", default(getattr(Policy(), name)), about]
        for name, about in descriptions().items()
    ]
    return "\n" + table(["Setting", "Default", "Meaning"], rows)


def pages():
    """Each page's path, and the text that it should have."""
    for name, make in (("commands.md", commands_page), ("policy.md", policy_page)):
        path = ROOT / "docs" / name
        yield path, path.read_text().partition(MARK)[0] + MARK + make()


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
