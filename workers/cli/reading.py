"""Opening the fleet for a command that may be limited to some teams."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.open import connect


def _checked(_: click.Context, __: click.Parameter, teams: tuple[str, ...]) -> tuple[str, ...]:
    if not all(team and team.isprintable() for team in teams):
        raise click.BadParameter("a team's name is printable text")
    return teams


team_flag = click.option(
    "--team",
    "teams",
    multiple=True,
    metavar="NAME",
    callback=_checked,
    help="Only this team's peers; repeatable.",
)


@contextmanager
def open_fleet(settings: Settings, teams: Sequence[str]) -> Iterator[Fleet]:
    with connect(settings) as backend, backend.fleet() as fleet:
        yield fleet.within(teams, strict=True)
