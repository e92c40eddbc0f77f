"""Commands for an overview of teams, and of a period."""

from typing import Any

import click

from bluffwatch.schemas.outputs import PEER_STATUSES
from bluffwatch.schemas.reports.oversight import AccusationsQuery
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.options import moment, query_of, with_settings
from bluffwatch.workers.cli.reading import open_fleet, team_flag
from bluffwatch.workers.console.terminal import first_names, note, say, say_json, say_table


@click.command("teams")
@click.option("--json", "as_json", is_flag=True, help='Print {"teams": [...]}.')
@with_settings
def teams_command(settings: Settings, as_json: bool) -> None:
    """Show each team, and how many of its peers have each status."""
    with open_fleet(settings, ()) as fleet:
        found = fleet.teams()
    if as_json:
        say_json(found)
    elif found.teams:
        rows = ([t.name, first_names(t.peers, 3), *t.counts.values()] for t in found.teams)
        say_table(["team", "peers", *(f">{status}" for status in PEER_STATUSES)], rows)
    else:
        say('No teams. A policy names one so: [teams.search] peers = ["search-*"]')


@click.command("accusations")
@click.option(
    "--since",
    "start",
    type=moment,
    default="7d",
    metavar="TIME",
    help="From this UTC time on, or within this age [default: 7d].",
)
@click.option("--until", "end", type=moment, metavar="TIME", help="Before this time.")
@team_flag
@click.option("--json", "as_json", is_flag=True, help="Print the verdicts too, as JSON.")
@with_settings
def accusations_command(
    settings: Settings, teams: tuple[str, ...], as_json: bool, **asked: Any
) -> None:
    """List who was accused and who was cleared, newest first."""
    query = query_of(AccusationsQuery, **asked)
    with open_fleet(settings, teams) as fleet:
        found = fleet.accusations(query)
    if as_json:
        say_json(found)
        return
    rows = []
    for each in found.changes:
        verdict = each.verdict
        actor = verdict.evidence.get("operator", {}).get("actor")
        rows.append([f"{verdict.at:%Y-%m-%d %H:%M}", verdict.peer_id, each.change, actor])
    if rows:
        say_table(["when", "peer", "change", "by"], rows)
    elif found.complete:
        say("Nobody was accused or cleared in that time.")
    if not found.complete:
        note("Some may be missing: choose a shorter or a later time, or one team.", "yellow")
