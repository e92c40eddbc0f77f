"""The command that compares versions and peers."""

import click

from bluffwatch.schemas.reports.comparison import CompareQuery, DomainsQuery
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.options import with_settings
from bluffwatch.workers.cli.reading import open_fleet, team_flag
from bluffwatch.workers.console.explain.decisions import show_comparison, show_domains
from bluffwatch.workers.console.terminal import say_json


@click.command("compare")
@click.argument("a", required=False)
@click.argument("b", required=False)
@click.option(
    "--versions",
    nargs=2,
    metavar="OLD NEW",
    help="The versions of A and of B. '' is the claims that name none.",
)
@click.option("--domain", metavar="NAME", help="Only this domain.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@team_flag
@with_settings
def compare_command(
    settings: Settings,
    teams: tuple[str, ...],
    a: str | None,
    b: str | None,
    versions: tuple[str, str] | None,
    domain: str | None,
    as_json: bool,
) -> None:
    """Set two peers, or two versions of one, side by side.

    With one peer, it compares the last two versions. With none, it ranks the peers in each domain.
    """
    if a is None and versions:
        raise click.UsageError("--versions needs a peer")
    first, second = versions or (None, None)
    with open_fleet(settings, teams) as fleet:
        if a is None:
            table = fleet.domains(DomainsQuery(domain=domain))
            (say_json if as_json else show_domains)(table)
        else:
            query = CompareQuery(a=a, b=b, a_version=first, b_version=second, domain=domain)
            (say_json if as_json else show_comparison)(fleet.compare(query))
