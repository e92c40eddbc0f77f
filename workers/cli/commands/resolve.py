"""`bluffwatch resolve`: settle a claim or a question from the shell."""

from contextlib import suppress
from typing import get_args

import click
from msgspec import UNSET, UnsetType

from bluffwatch.schemas.events import Resolution
from bluffwatch.schemas.fields import ResolverKind
from bluffwatch.streams.base.wording import plural
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.cli.options import with_settings
from bluffwatch.workers.cli.sending import require_peer, send_event
from bluffwatch.workers.console.terminal import note, say
from bluffwatch.workers.readers.evals.junit import read_reports
from bluffwatch.workers.readers.tables.cells import BadCell, outcome_reader

_WORDS: dict[object, str] = {True: "true", False: "false", None: "void"}


@click.command("resolve")
@click.argument("words", nargs=-1, metavar="[PEER CLAIM] [true|false|void]")
@click.option("--question", metavar="ID", help="Settle the claims on a question, or PEER's alone.")
@click.option(
    "--junit",
    multiple=True,
    metavar="FILE",
    help="The outcome is whether the tests in this report passed. Repeat it for several.",
)
@click.option("--answer", metavar="TEXT", help="The right answer, by which each claim is judged.")
@click.option(
    "--resolver", metavar="ID", help="Who says so [default: the token's id, else the operator]."
)
@click.option(
    "--kind",
    type=click.Choice(get_args(ResolverKind)),
    help="What the resolver is. A model is a judge.",
)
@click.option(
    "--revision",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="To correct an outcome, give a higher one than before. The first is 0.",
)
@with_settings
def command(
    settings: Settings,
    words: tuple[str, ...],
    question: str | None,
    junit: tuple[str, ...],
    answer: str | None,
    resolver: str | None,
    kind: ResolverKind | None,
    revision: int,
) -> None:
    """Say how a claim, or a question, turned out.

    \b
    bluffwatch resolve coder pr-812 true
    bluffwatch resolve coder pr-812 --junit report.xml
    bluffwatch resolve --question rain-friday void
    """
    has_word = not junit and answer is None
    names = words[:-1] if has_word else words
    is_addressed = len(names) in ((0, 1) if question else (2,))
    if not is_addressed or (has_word and not words) or (junit and answer is not None):
        raise click.UsageError(
            "give PEER and CLAIM, or --question ID; and one of true, false, void, --answer, --junit"
        )
    outcome: bool | UnsetType | None = UNSET
    if answer is None:
        outcome = _tests_pass(junit) if junit else _outcome(words[-1])
    resolution = Resolution(
        peer_id=names[0] if names else None,
        claim_id=None if question else names[1],
        question_id=question,
        outcome=outcome,
        answer=answer,
        resolver_id=resolver,
        resolver_kind=kind or ("code" if junit else None),
        revision=revision,
    )
    send_event(settings, resolution)
    subject = f"question {question}" if question else f"claim {names[1]} of {names[0]}"
    given = f"the answer {answer}" if outcome is UNSET else f"the outcome {_WORDS[outcome]}"
    say(f"Sent {given} for {subject}.")
    if names:
        _note_unmatched(settings, names[0])


def _note_unmatched(settings: Settings, peer_id: str) -> None:
    """A resolution may come before its claim, so a mistyped id is accepted like any other."""
    with suppress(Failure, Refused):  # A resolver may not read, and the outcome is sent already.
        report = require_peer(settings, peer_id)
        if report and report.unmatched_resolutions:
            note(
                f"{peer_id} has {plural(report.unmatched_resolutions, 'resolution')} with no claim "
                "yet. If this claim has already been made, check the ids that you gave.",
                "yellow",
            )


def _outcome(word: str) -> bool | None:
    try:
        outcome = outcome_reader({}, None)(word)
    except BadCell:
        outcome = None
    if outcome is None:
        raise click.UsageError(f"the outcome is {word!r}: use true, false or void")
    return outcome if isinstance(outcome, bool) else None


def _tests_pass(reports: tuple[str, ...]) -> bool:
    tally = read_reports(list(reports))
    if tally.passed is None:
        raise Failure(f"no test was run ({tally}), which is not a pass: the claim stays open")
    say(f"{tally}.")
    return tally.passed
