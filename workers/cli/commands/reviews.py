"""Commands for spot checks, resolvers' records, and the repair of wrong outcomes."""

import getpass
import sys
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

import click
from msgspec import structs

from bluffwatch.schemas.events import Resolution, VoidWindow
from bluffwatch.schemas.reports.reviews import ResolvedQuery, Review, ReviewsQuery
from bluffwatch.streams.base.wording import plural
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.options import outcome_flags, query_of, with_settings
from bluffwatch.workers.cli.reading import open_fleet, team_flag
from bluffwatch.workers.cli.sending import require_peer, send_event
from bluffwatch.workers.console.explain import reviews
from bluffwatch.workers.console.terminal import note, say, say_json
from bluffwatch.workers.open import connect

_OUTCOMES = {"t": True, "true": True, "f": False, "false": False, "v": None, "void": None}
_SKIP, _QUIT = ("s", "skip"), ("q", "quit")


@click.command("review")
@click.option("--peer", "peer_id", metavar="PEER", help="Only this peer's claims.")
@click.option(
    "--limit",
    type=int,
    default=20,
    metavar="N",
    show_default=True,
    help="At most this many claims.",
)
@click.option(
    "--as", "name", metavar="ID", help="Your resolver id [default: your token's or login]."
)
@click.option("--list", "listing", is_flag=True, help="Show the queue, and ask nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the queue as JSON, and ask nothing.")
@team_flag
@with_settings
def review_command(
    settings: Settings,
    teams: tuple[str, ...],
    name: str | None,
    listing: bool,
    as_json: bool,
    **asked: Any,
) -> None:
    """Settle the claims that were drawn for a spot check, oldest first.

    It shows each without the judge's outcome, and reads a line: true, false, void, skip or quit.
    """
    query = query_of(ReviewsQuery, **asked)
    with open_fleet(settings, teams) as fleet:
        queue = fleet.reviews(query)
    if as_json:
        say_json(queue)
    elif listing or not queue.reviews:
        reviews.show_queue(queue)
    else:
        with connect(settings) as backend:
            name = name or backend.subject_id() or getpass.getuser()
        settled = _ask_each(settings, queue.reviews, name)
        say(f"Settled {settled} of the {queue.waiting:,} that waited, as {name}.")


def _ask_each(settings: Settings, queue: list[Review], name: str) -> int:
    settled = 0
    for review in queue:
        reviews.show_review(review)
        reply = _reply()
        if reply in _QUIT:
            break
        if reply in _SKIP:
            continue
        event = Resolution(
            outcome=_OUTCOMES[reply],
            peer_id=review.peer_id,
            claim_id=review.claim_id,
            resolver_id=name,
        )
        # Anew for each, so that no folder stays locked while a person thinks.
        with connect(settings) as backend:
            refused = backend.send([(event, None)])
        if not refused:
            settled += 1
        elif refused[0].cause == "conflict":
            note("Another reviewer has settled it otherwise, and that stands.", "yellow")
        else:
            raise Failure(f"rejected ({refused[0].cause}): {refused[0].message}")
    return settled


def _reply() -> str:
    """The end of the input means quit, so that nothing is ever settled by default."""
    while True:
        note("Is it [t]rue, [f]alse or [v]oid? Or [s]kip, or [q]uit.", "bold")
        reply = (sys.stdin.readline() or "quit").strip().lower()
        if reply in (*_OUTCOMES, *_SKIP, *_QUIT):
            return reply


@click.command("resolvers")
@click.option("--json", "as_json", is_flag=True, help='Print {"resolvers": [...]}.')
@team_flag
@with_settings
def resolvers_command(settings: Settings, teams: tuple[str, ...], as_json: bool) -> None:
    """Show each resolver's pass rate, and how often spot checks agree with it."""
    with open_fleet(settings, teams) as fleet:
        found = fleet.resolvers()
    if as_json:
        say_json(found)
    else:
        reviews.show_resolvers(found.resolvers)


@click.command("void")
@outcome_flags
@click.option("--peer", "peer_id", metavar="PEER", help="Only this peer's claims.")
@click.option("--reason", metavar="TEXT", help="Why, for the record.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@team_flag
@with_settings
def void_command(
    settings: Settings,
    teams: tuple[str, ...],
    reason: str | None,
    dry_run: bool,
    yes: bool,
    **picked: Any,
) -> None:
    """Take out wrong outcomes, such as those of a judge's outage.

    It needs --since, and first shows what will change. Accusations that rested on those outcomes
    are retracted, and the right outcomes can then be sent.
    """
    if picked["start"] is None:
        raise click.UsageError("give --since: when the wrong outcomes began")
    # Outcomes that come after the preview stay, even where --until is later.
    now = datetime.now(UTC)
    query = query_of(ResolvedQuery, **picked | {"end": min(picked["end"] or now, now)})
    if query.peer_id is not None:
        require_peer(settings, query.peer_id)
    with open_fleet(settings, teams) as fleet:
        preview = fleet.void_preview(query)
    reviews.show_preview(preview)
    if dry_run or not preview.outcomes:
        return
    if not (yes or sys.stdin.isatty()):
        raise Failure("nothing was voided: with no terminal to ask on, add --yes")
    if not (yes or click.confirm("Void them?", err=True)):
        raise Failure("nothing was voided")
    with connect(settings) as backend:
        # A window that names no peer is the whole fleet's.
        by_peer = teams or backend.token_teams()
    for peer_id in [each.peer_id for each in preview.peers] if by_peer else [query.peer_id]:
        window = structs.asdict(structs.replace(query, peer_id=peer_id))
        send_event(settings, VoidWindow(**window, reason=reason, event_id=uuid4().hex))
    say(f"Voided {plural(preview.outcomes, 'outcome')}. The right ones can now be sent again.")
