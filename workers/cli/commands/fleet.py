"""Commands that read the fleet's record."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from heapq import nlargest
from itertools import islice
from typing import Any, get_args

import click
from msgspec import DecodeError, json

from bluffwatch.schemas.http import END, MAX_PAGE, START, PeerOrder, PeerPage, PeersQuery
from bluffwatch.schemas.outputs import PEER_STATUSES, Verdict
from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.evidence import EvidenceReport, JournalRow
from bluffwatch.schemas.reports.peers import PeerList, PeerSummary
from bluffwatch.schemas.reports.reviews import ResolvedQuery
from bluffwatch.subscriber.seen import Seen
from bluffwatch.subscriber.standing import read_record
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.spool import detached
from bluffwatch.workers.backend.teams import verdict_for_teams
from bluffwatch.workers.cli.export_options import SHOWN_BY_DEFAULT, export_flags, export_rows
from bluffwatch.workers.cli.options import moment, outcome_flags, query_of, with_settings
from bluffwatch.workers.cli.reading import open_fleet, team_flag
from bluffwatch.workers.cli.sending import unknown_peer
from bluffwatch.workers.console.explain import evidence
from bluffwatch.workers.console.explain.fleet import show_page
from bluffwatch.workers.console.explain.peer import show
from bluffwatch.workers.console.explain.verdicts import show_verdict
from bluffwatch.workers.console.journal_export import Format
from bluffwatch.workers.console.terminal import (
    figure,
    note,
    say,
    say_json,
    say_json_text,
    say_table,
)
from bluffwatch.workers.open import connect, is_kafka_only

_PEERS_SHOWN = 100


@click.command("peers")
@click.option(
    "--since",
    type=moment,
    metavar="TIME",
    help="Only peers active since this UTC time, or age: 2h, 7d.",
)
@click.option("--domain", metavar="NAME", help="Only peers with claims in this domain.")
@click.option(
    "--search", metavar="TEXT", help="Only ids that hold this, or with a final *, begin so."
)
@click.option("--status", type=click.Choice(PEER_STATUSES), help="Only peers with this status.")
@click.option("--discount", is_flag=True, help="Only peers whose confidence to discount.")
@click.option(
    "--sort",
    type=click.Choice(get_args(PeerOrder)),
    help="The order [default: status in a table, else peer_id].",
)
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"At most this many [default: {_PEERS_SHOWN} in a table, else all].",
)
@click.option("--json", "as_json", is_flag=True, help='Print {"peers": [...]}.')
@team_flag
@with_settings
def peers_command(
    settings: Settings, teams: tuple[str, ...], as_json: bool, limit: int | None, **asked: Any
) -> None:
    """Show the fleet at a glance, trouble first."""
    if not as_json:
        limit, asked["sort"] = limit or _PEERS_SHOWN, asked["sort"] or "status"
    query = query_of(PeersQuery, **asked)
    with open_fleet(settings, teams) as fleet:
        whole = limit is None and query == PeersQuery()
        found = PeerPage(fleet.peers()) if whole else _first_peers(fleet, query, limit)
    if as_json:
        say_json(PeerList(found.peers))
    else:
        show_page(found)


def _first_peers(fleet: Fleet, query: PeersQuery, limit: int | None) -> PeerPage:
    """Any page may be short, so this reads on until it has enough."""
    peers: list[PeerSummary] = []
    while True:
        query.limit = MAX_PAGE if limit is None else min(limit - len(peers), MAX_PAGE)
        page = fleet.page(query)
        peers += page.peers
        if page.cursor is None or len(peers) == limit:
            return PeerPage(peers, page.cursor, page.counts)
        query.cursor = page.cursor


@click.command("explain")
@click.argument("peer")
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@with_settings
def explain_command(settings: Settings, peer: str, as_json: bool) -> None:
    """Show one peer's record, and the reasons for its status.

    For files, use `replay FILE --explain PEER`.
    """
    with connect(settings) as backend, backend.fleet() as fleet:
        report = fleet.peer(peer)
    if report is None:
        raise unknown_peer(peer)
    if as_json:
        say_json(report)
    else:
        show(report)


_HEADINGS = ["claim", "made", ">says", "status", "outcome", "resolver", ">stake", ">returned"]


@click.command("claims")
@click.argument("peer", required=False)
@outcome_flags
@export_flags
@team_flag
@with_settings
def claims_command(
    settings: Settings,
    teams: tuple[str, ...],
    peer: str | None,
    limit: int | None,
    form: Format | None,
    output: str | None,
    **picked: object,
) -> None:
    """List claims, who resolved them, and their stakes.

    With PEER alone it lists the resolved claims, newest first, and then the open
    ones. The other filters pick among resolved claims, of PEER or of every peer.
    """
    filtered = any(value is not None for value in picked.values())
    if peer is None and not filtered:
        raise click.UsageError("name a PEER, or give --resolver, --since, --until or --domain")
    with open_fleet(settings, teams) as fleet:
        if peer is not None and fleet.peer(peer) is None:
            raise unknown_peer(peer)
        if peer is None or filtered:
            found = fleet.resolved(query_of(ResolvedQuery, peer_id=peer, **picked))
        else:
            found = fleet.claims(peer)
        in_table = not (form or output)
        wanted = SHOWN_BY_DEFAULT if in_table and limit is None else limit
        receipts = detached(islice(found, wanted), ClaimReceipt)
    if in_table and peer is None:
        say_table(["peer", *_HEADINGS], ([each.peer_id, *_claim_row(each)] for each in receipts))
    elif in_table:
        say_table(_HEADINGS, map(_claim_row, receipts))
    else:
        export_rows(receipts, ClaimReceipt, output, form)


def _claim_row(receipt: ClaimReceipt) -> list[object]:
    return [
        receipt.claim_id,
        f"{receipt.claimed_at:%Y-%m-%d %H:%M}",
        figure(receipt.confidence, 2),
        receipt.status,
        None if receipt.outcome is None else str(receipt.outcome).lower(),
        receipt.resolver_id or ("(operator)" if receipt.resolved_at else None),
        figure(receipt.stake, 2),
        figure(receipt.stake_returned, 2),
    ]


_VERDICTS = {"verified": "VERIFIED", "limited": "LIMITED_CONTEXT"}
_TRUTHS = {
    "true": (True, True),
    "false": (True, False),
    "void": (True, None),
    "open": (False, None),
}


@click.command("journal")
@click.option("--peer", metavar="PEER", help="Only this peer's rows.")
@click.option("--claim", metavar="ID", help="Only this claim's rows.")
@click.option("--domain", metavar="NAME", help="Only this domain.")
@click.option("--verdict", type=click.Choice(list(_VERDICTS)), help="Only this verdict.")
@click.option("--truth", type=click.Choice(list(_TRUTHS)), help="Only claims that came out so.")
@click.option("--projections", is_flag=True, help="Only projections.")
@click.option(
    "--since", type=moment, metavar="TIME", help="Only from this UTC time on, or age: 2h, 7d."
)
@export_flags
@team_flag
@with_settings
def journal_command(
    settings: Settings,
    teams: tuple[str, ...],
    peer: str | None,
    claim: str | None,
    domain: str | None,
    verdict: str | None,
    truth: str | None,
    projections: bool,
    since: datetime | None,
    limit: int | None,
    form: Format | None,
    output: str | None,
) -> None:
    """Show or export the evidence behind claims about the outside world.

    Below the newest rows, a table shows how each peer's verified and limited claims have turned out
    over its life, and what the gate saved.
    """

    def wanted(row: JournalRow) -> bool:
        return (
            claim in (None, row.claim_id)
            and domain in (None, row.domain)
            and (verdict is None or row.verdict == _VERDICTS[verdict])
            and (truth is None or (row.resolved, row.truth) == _TRUTHS[truth])
            and (row.projection or not projections)
            and (since is None or row.at >= since)
        )

    with open_fleet(settings, teams) as fleet:
        if peer is not None and fleet.peer(peer) is None:
            raise unknown_peer(peer)
        if form or output:
            rows = detached(islice(filter(wanted, fleet.journal(peer)), limit), JournalRow)
            print_them = partial(export_rows, rows, JournalRow, output, form)
        else:
            shown = SHOWN_BY_DEFAULT if limit is None else limit
            print_them = partial(_show_journal, *_newest_rows(fleet, peer, wanted, shown))
    print_them()


def _newest_rows(
    fleet: Fleet, peer: str | None, wanted: Callable[[JournalRow], bool], limit: int
) -> tuple[list[JournalRow], int, list[tuple[str, EvidenceReport]]]:
    """The rows, how many match in all, and the record of each peer that has any."""
    matches: Counter[str] = Counter()

    def matching() -> Iterator[JournalRow]:
        for row in filter(wanted, fleet.journal(peer)):
            matches[row.peer_id] += 1
            yield row

    newest = nlargest(limit + 1, matching(), key=lambda row: (row.at, row.row))[:limit]
    reports = (fleet.peer(peer_id) for peer_id in matches)
    return newest, matches.total(), [(each.peer_id, each.evidence) for each in reports if each]


def _show_journal(
    newest: list[JournalRow], total: int, outcomes: list[tuple[str, EvidenceReport]]
) -> None:
    if not total:
        say("No rows. The journal has one each time the gate runs on an external claim.")
        return
    if newest:
        evidence.show_rows(newest)
        say(f"The newest {len(newest)} of {total} rows.", "dim")
        say()
    evidence.show_outcomes(outcomes)


@click.command("traces")
@click.option("--json", "as_json", is_flag=True, help="Print the whole report as JSON.")
@team_flag
@with_settings
def traces_command(settings: Settings, teams: tuple[str, ...], as_json: bool) -> None:
    """Show the agents and tools found in traces, and why other spans were passed over."""
    from bluffwatch.workers.readers.traces.wording import trace_lines

    with open_fleet(settings, teams) as fleet:
        report = fleet.traces()
    if as_json:
        say_json(report)
    else:
        for line in trace_lines(report):
            say(line)


@click.command("watch")
@click.option("--from-start", is_flag=True, help="Begin with the verdicts already published.")
@click.option("--no-follow", is_flag=True, help="Show those already published, and stop.")
@click.option("--peer", "peers", multiple=True, metavar="PEER", help="Only this peer; repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print each verdict as a line of JSON.")
@team_flag
@with_settings
def watch_command(
    settings: Settings,
    teams: tuple[str, ...],
    from_start: bool,
    no_follow: bool,
    peers: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show verdicts as they are published, each once."""
    seen = Seen()
    if teams and not is_kafka_only(settings):
        with open_fleet(settings, teams) as fleet:
            fleet.teams()  # So that a server, too, refuses a mistyped team.
    with suppress(KeyboardInterrupt), connect(settings) as backend:
        if not no_follow:
            note("Watching for verdicts. Ctrl-C stops.", "dim")
        verdicts = backend.verdicts(
            START if from_start or no_follow else END,
            forever=not no_follow,
            on_outage=lambda failure: note(f"bluffwatch: {failure}; trying again"),
        )
        for data in verdicts:
            try:
                verdict = read_record(data)
            except (DecodeError, UnicodeDecodeError) as error:
                note(f"bluffwatch: skipped a record that is not a verdict: {error}")
                continue
            if not isinstance(verdict, Verdict):
                continue
            if not seen.is_new(verdict) or (peers and verdict.peer_id not in peers):
                continue
            seen.add(verdict)
            if (shown := verdict_for_teams(verdict, teams) if teams else verdict) is None:
                continue
            if as_json:
                say_json_text((data if shown is verdict else json.encode(shown)).decode())
            else:
                show_verdict(shown)
