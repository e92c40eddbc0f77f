"""What was approved, how versions and days went, and comparisons."""

from collections.abc import Sequence

from bluffwatch.schemas.reports.comparison import Comparison, Difference, DomainTable, Side
from bluffwatch.schemas.reports.decisions import DecisionReport, PeriodFigures, VersionReport
from bluffwatch.schemas.reports.overview import Overview
from bluffwatch.workers.console.explain.calibration import share
from bluffwatch.workers.console.terminal import figure, say, say_table

_PERIOD = [">Claims", ">Approved", ">Scored", ">Says", ">Right", ">Brier"]
_OUTCOMES = {
    "trusted": "",
    "corrected": ", corrected by spot checks",
    "judge": ", on a judge's word alone",
}


def show(report: DecisionReport, overview: Overview) -> None:
    if not overview.approvals:
        say("None of its claims has stated a confidence, so none could be approved.")
    for sentence in overview.approvals:
        say(sentence)
    for name, gate in (("ordinary", report.ordinary), ("critical", report.critical)):
        if gate.claims and gate.risk_allowed:
            risk = f"{gate.risk_allowed:.1%}"
            say(f"Its next {name} claim is not approved if it is over {risk} likely to be false.")
    for sentence in overview.escalations:
        say(sentence, "yellow")


def show_versions(report: VersionReport) -> None:
    """Nothing for a peer with one day and no named version: its lifetime figures say it all."""
    if any(each.version for each in report.versions):
        rows = ([each.version or "(none)", *_period(each)] for each in report.versions)
        say()
        say_table(["Version", *_PERIOD], rows)
    if len(report.days) > 1:
        say()
        say_table(["Day, UTC", *_PERIOD], ([each.day, *_period(each)] for each in report.days))


def _period(period: PeriodFigures) -> Sequence[object]:
    return (
        *(f"{count:,}" for count in (period.claims, period.approved, period.scored)),
        *(share(period.mean_confidence), share(period.accuracy), figure(period.brier)),
    )


def show_comparison(found: Comparison) -> None:
    say(f"A: {_side(found.a)}")
    say(f"B: {_side(found.b)}")
    if found.shared_questions:
        say(f"They are paired on {found.shared_questions} shared questions.")
    say()
    measures = {
        "accuracy": found.accuracy,
        "Brier score": found.brier,
        "overconfidence": found.overconfidence,
        "share approved": found.approved_share,
    }
    say_table(
        [found.domain or "", ">A", ">B", ">B - A", "interval"],
        ([name, *_difference(each)] for name, each in measures.items()),
    )
    say()
    say(found.sentence, "bold")


def _side(side: Side) -> str:
    version = "" if side.version is None else f", version {side.version or '(none)'}"
    scored = f"{side.scored} of {side.claims} claims scored"
    return f"{side.peer_id}{version}: {scored}{_OUTCOMES[side.outcomes]}"


def _difference(found: Difference) -> Sequence[str | None]:
    change = None if found.difference is None else f"{found.difference:+.3f}"
    interval = None if found.low is None else f"{found.low:+.3f} to {found.high:+.3f}"
    return figure(found.a), figure(found.b), change, interval


def show_domains(table: DomainTable) -> None:
    if not table.domains:
        say("No claim has been scored yet.")
        return
    say_table(
        ["domain", "peer", ">scored", ">says", ">right", "interval", ">brier", ""],
        (
            [
                "" if place else ranking.domain or "(none)",
                *(row.peer_id, row.scored, figure(row.mean_confidence, 2), figure(row.accuracy)),
                f"{row.accuracy_low:.3f} to {row.accuracy_high:.3f}",
                figure(row.brier),
                _notes(leads=ranking.clear and not place, judged=row.judged),
            ]
            for ranking in table.domains
            for place, row in enumerate(ranking.peers)
        ),
    )
    if table.more:
        say("There are more domains. Name one with --domain.", "dim")


def _notes(*, leads: bool, judged: bool) -> str:
    return ", ".join(["clearly best"] * leads + ["by a judge"] * judged)
