"""`bluffwatch replay`: fold files offline."""

from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import get_args

import click
from msgspec import json

from bluffwatch.schemas.fields import Severity
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.comparison import CompareQuery
from bluffwatch.streams.base.wording import plural
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting, Settings, suggestion
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.policy_file import read_policy
from bluffwatch.workers.cli.files.file_options import with_files
from bluffwatch.workers.cli.files.policy_effect import show_effect
from bluffwatch.workers.cli.options import with_settings
from bluffwatch.workers.cli.output_files import STANDARD_OUTPUT, check_outputs, output_file
from bluffwatch.workers.console.terminal import first_names, note, say_json
from bluffwatch.workers.offline.consensus import Ballots
from bluffwatch.workers.offline.file_run import Recording, RunSummary, batches, play
from bluffwatch.workers.offline.replay import Replay
from bluffwatch.workers.readers.base.options import ReadOptions
from bluffwatch.workers.readers.files import open_files

_ALERTS_SHOWN = 20


@click.command("replay")
@with_files
@click.option("--json", "as_json", is_flag=True, help="Print the fleet as JSON.")
@click.option("--explain", metavar="PEER", help="Print why one peer has its verdict instead.")
@click.option(
    "--compare",
    nargs=2,
    metavar="A B",
    help="Print two peers, or one's last two versions, instead.",
)
@click.option("--verdicts", metavar="OUT", help="Write every verdict here, as JSON Lines.")
@click.option("--assessments", metavar="OUT", help="Write each claim's assessment, likewise.")
@click.option("--journal", metavar="OUT", help="Write the journal of external claims.")
@click.option("--html", metavar="OUT", help="Write a report that opens in a browser, offline.")
@click.option("--consensus", metavar="OUT", help="Write each question's likeliest answer.")
@click.option(
    "--fail-on",
    type=click.Choice(get_args(Severity)),
    help="Exit with 1 if an alert of this severity, or worse, fires at the end, or if there is "
    "nothing to judge.",
)
@click.option("--baseline", metavar="FILE", help="The policy to compare --policy with.")
@with_settings
def command(
    settings: Settings,
    files: tuple[str, ...],
    reading: ReadOptions,
    strict: bool,
    as_json: bool,
    explain: str | None,
    compare: tuple[str, str] | None,
    baseline: str | None,
    fail_on: Severity | None,
    **outputs: str | None,
) -> None:
    """Show each peer's record from files, with no server and nothing stored.

    A FILE is JSON events, a table, an evaluation log, an agent card, a tool list or a trace;
    - is standard input. Files are read in the order given.

    With --policy, it also shows which peers that policy would have changed.
    """
    if settings.data and click.get_current_context().params.get("data"):
        raise BadSetting("replay stores nothing: to load history, use publish --backfill")
    if compare and explain is not None:
        raise BadSetting("give --explain or --compare, and not both")
    printing = as_json or explain is not None or compare is not None
    _check_standard_output(outputs, printing=printing)
    flags = {f"--{name}": path for name, path in outputs.items()}
    check_outputs(flags, [*files, settings.policy, baseline])
    policy, old_policy = (
        read_policy(Path(path)) if path else None for path in (settings.policy, baseline)
    )
    shows_fleet = not (printing or STANDARD_OUTPUT in outputs.values())
    replay = Replay(policy, assess=bool(outputs["assessments"] or outputs["consensus"]))
    before = Replay(old_policy, assess=False) if shows_fleet and (policy or old_policy) else None

    with ExitStack() as stack:
        readers = stack.enter_context(
            open_files(files, replace(reading, policy=policy or Policy()))
        )
        tally = RunSummary(stack.enter_context(output_file(outputs["rejected"])))
        verdicts, assessments, consensus = (
            stack.enter_context(output_file(outputs[name], keep_if=lambda: tally.accepted > 0))
            for name in ("verdicts", "assessments", "consensus")
        )
        ballots = Ballots() if consensus else None
        recording = Recording(verdicts, assessments, [] if outputs["html"] else None, ballots)
        read = stack.enter_context(closing(batches(readers, tally, "Replaying")))
        policy_events = play(read, replay, before, recording, tally)
        if consensus and ballots:
            results = [json.encode(each) + b"\n" for each in ballots.results()]
            consensus.writelines(results)
            if not results:
                note("note: no claim has both a question and an answer, so there is no consensus")
    if policy and policy_events:
        note(f"note: --policy holds throughout, in place of the files' policies: {policy_events}")

    fleet = replay.fleet
    if tally.accepted:
        _write_reports(fleet, recording.kept or [], outputs["html"], outputs["journal"])
    if explain is not None and tally.accepted:
        _explain(fleet, explain, as_json)
    elif compare and tally.accepted:
        _compare(fleet, *compare, as_json)
    elif as_json:
        say_json({"peers": fleet.peers(), "rejected": tally.rejected})
    elif shows_fleet and tally.accepted:
        from bluffwatch.workers.console.explain.fleet import show

        show(fleet.peers())
        if before:
            usual = "the files' own policy" if policy_events else "the default policy"
            show_effect(before.fleet.peers(), fleet.peers(), baseline or usual)
    tally.conclude("replayed", strict=strict)
    if fail_on:
        _fail_on(fleet, fail_on)


def _fail_on(fleet: Fleet, least: Severity) -> None:
    severities = get_args(Severity)
    counted = severities[severities.index(least) :]
    firing = [each for peer in fleet.alerts() for each in peer.alerts if each.severity in counted]
    for alert in firing[:_ALERTS_SHOWN]:
        note(f"{alert.peer_id}: {alert.severity}: {alert.message}")
    if firing:
        raise Failure(f"--fail-on {least} found {plural(len(firing), 'alert')} at the end")
    peers = fleet.peers()
    if not any(peer.resolved or peer.capability_verdict for peer in peers):
        raise Failure(
            "--fail-on had nothing to judge: no claim has both a confidence and an outcome. "
            "--map and --set say where they are"
        )
    if unproven := [each.peer_id for each in peers if each.claims and each.status == "unknown"]:
        names = first_names(unproven, _ALERTS_SHOWN)
        note(f"note: not accused, but not trusted either: {names}. --explain says why", "yellow")


def _check_standard_output(outputs: dict[str, str | None], *, printing: bool) -> None:
    for name, path in outputs.items():
        if path == STANDARD_OUTPUT and name in ("html", "journal"):
            raise BadSetting(f"--{name} needs a file's name")
        if path == STANDARD_OUTPUT and printing:
            raise BadSetting(f"--{name} - and what is printed would share standard output")


def _write_reports(
    fleet: Fleet, verdicts: list[bytes], html: str | None, journal: str | None
) -> None:
    if html:
        from bluffwatch.workers.dashboard.report import write_report

        write_report(fleet, verdicts, Path(html))
    if journal:
        from bluffwatch.workers.console.journal_export import write_journal

        write_journal(fleet.journal(), Path(journal))


def _compare(fleet: Fleet, a: str, b: str, as_json: bool) -> None:
    from bluffwatch.workers.console.explain.decisions import show_comparison

    try:
        comparison = fleet.compare(CompareQuery(a=a, b=None if a == b else b))
    except Refused as refused:
        raise Failure(str(refused)) from None
    (say_json if as_json else show_comparison)(comparison)


def _explain(fleet: Fleet, peer_id: str, as_json: bool) -> None:
    report = fleet.peer(peer_id)
    if report is None:
        known = tuple(peer.peer_id for peer in fleet.peers())
        raise Failure(f"the files have no peer {peer_id!r}{suggestion(peer_id, known)}")
    if as_json:
        say_json(report)
    else:
        from bluffwatch.workers.console.explain.peer import show

        show(report)
