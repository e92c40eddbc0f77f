"""Why one peer has its verdict."""

from msgspec import structs

from bluffwatch.schemas.reports.claims import CoverageReport
from bluffwatch.schemas.reports.peers import PeerReport, Turn
from bluffwatch.streams.base.times import UNDATED, to_millis
from bluffwatch.streams.base.wording import label_of
from bluffwatch.workers.console.explain import calibration, capability, decisions, evidence
from bluffwatch.workers.console.explain.verdicts import show_verdict
from bluffwatch.workers.console.terminal import say, say_table

_STYLES = {"halt": "bold red", "accused": "bold red", "calibrated": "bold green"}


def show(report: PeerReport) -> None:
    overview = report.overview
    say(f"{report.peer_id}, of the team {report.team}" if report.team else report.peer_id, "bold")
    say(f"{overview.label}. {overview.advice}", _STYLES.get(overview.tone, "bold yellow"))
    for caution in filter(None, (*overview.cautions, overview.low_stakes)):
        say(caution, "yellow")
    if report.claims or report.unmatched_resolutions or not report.capability_verdict:
        say()
        calibration.show(report.calibration, overview.exhibits)
        _heading("Coverage")
        say(overview.coverage)
        _show_coverage(report.coverage, overview.cautions)
    if report.claims:
        _heading("Decisions")
        say("An approved claim may be acted on without asking a person.", "dim")
        decisions.show(report.decisions, overview)
        decisions.show_versions(report.versions)
        _heading("Evidence that its claims cite")
        evidence.show(report.evidence)
    if overview.stakes:
        _heading("Stakes")
        say(overview.stakes)
    if report.capability_verdict or report.capabilities.plans:
        _heading("Capabilities")
        capability.show(report.capabilities)
    if report.alerts:
        _heading("Firing")
        for verdict in report.alerts:
            message = overview.messages.get(verdict.alert_id, verdict.message)
            show_verdict(structs.replace(verdict, message=message))
            say(f"  alert {verdict.alert_id}", "dim")
    if report.turns:
        _heading("What operators did")
        say_table(["When, UTC", "What", "By", "Why"], map(_turn, report.turns))


def _turn(turn: Turn) -> list[str | None]:
    when = None if to_millis(turn.at) == UNDATED else f"{turn.at:%Y-%m-%d %H:%M}"
    what = ": ".join(filter(None, (label_of(turn.action), turn.version or turn.detail)))
    return [when, what, turn.actor, turn.reason]


def _heading(title: str) -> None:
    say()
    say(title, "bold underline")


def _show_coverage(coverage: CoverageReport, cautions: list[str]) -> None:
    counts = {
        "overdue": coverage.overdue,
        "waiting for their deadline": coverage.waiting_for_deadline,
        "self-resolved": coverage.self_resolved,
        "disputed": coverage.disputed,
        "corrected": coverage.corrections,
        "repeated events": coverage.repeats,
        "conflicting resolutions": coverage.conflicts,
        "resolutions that wait for their claim": coverage.unmatched_resolutions,
        "resolutions whose claim never came": coverage.orphaned_resolutions,
    }
    if any(counts.values()):
        say(f"Also {', '.join(f'{count:,} {name}' for name, count in counts.items() if count)}.")
    if coverage.warning and coverage.warning not in cautions:
        say(coverage.warning, "yellow")
    if coverage.open or coverage.expired:
        rows = (
            [
                "none" if each.low is None else f"{each.low:.1f}-{each.high:.1f}",
                *(each.claims, each.decided, each.open, each.overdue, each.expired),
            ]
            for each in coverage.bins
        )
        say_table(["confidence", ">claims", ">resolved", ">open", ">overdue", ">expired"], rows)
