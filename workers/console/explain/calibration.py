"""The calibration part of `explain`."""

from collections.abc import Sequence

from bluffwatch.schemas.reports.calibration import (
    CalibrationReport,
    Diagnosis,
    DomainFigures,
    JudgedFigures,
    RollingFigures,
)
from bluffwatch.schemas.reports.overview import Exhibits
from bluffwatch.streams.base.wording import percent
from bluffwatch.workers.console.terminal import figure, say, say_table

_STYLES = {"SYSTEMATIC_BLUFFER": "bold red"}
_TIME_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))
_SPELLS_SHOWN = 5


def show(report: CalibrationReport, exhibits: Exhibits | None) -> None:
    pattern = f" ({report.pattern})" if report.pattern else ""
    say(f"{report.verdict}{pattern}", _STYLES.get(report.verdict, "bold"))
    say(report.sentence)
    if not report.scored:
        return
    _show_test(report)
    _show_diagnoses(report.diagnoses, report.findings_note)
    if exhibits:
        _show_exhibits(exhibits)
    if report.ways_out:
        _title("How the accusation can end")
        for each in report.ways_out:
            say(f"{each.label}. {each.sentence}")
    _show_figures(report)
    _show_judged(report.judged)
    _show_reliability(report)
    _show_domains(report.domains)


def _title(title: str) -> None:
    say()
    say(title, "bold")


def _section(title: str, headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        _title(title)
        say_table(headings, rows)


def share(value: float | None) -> str | None:
    return None if value is None else percent(value)


def _points(gap: float) -> str:
    return f"{round(gap * 100):+}"


def _show_test(report: CalibrationReport) -> None:
    say(
        f"Claims: {report.scored:,} scored, {report.tested_in_all:,} tested ({report.tested_note})."
    )
    if report.untested_share and report.untested_share >= 0.005:
        say(f"{report.untested_share:.0%} of the recent ones are repeats, which are not tested.")
    say(report.evidence_sentence)
    if report.guaranteed:
        say(
            f"A peer within {report.tolerance * 100:g} points of its word has at most a "
            f"{report.false_accusation_budget * 100:g}% chance of ever being accused."
        )
    if report.assumed_error_rate is not None:
        say(
            f"That assumes that its judges err at most {report.assumed_error_rate:.0%} of the time."
        )
    for spell in report.spells[-_SPELLS_SHOWN:]:
        say(spell.sentence)
    if report.strikes:
        say(f"Strikes: {report.strikes}. Each accusation makes the next one slower to clear.")


def _show_diagnoses(diagnoses: Sequence[Diagnosis], note: str) -> None:
    _section(
        "Findings",
        ("Slice", "Finding", ">Claims", ">Says", ">Right", ">Gap", "95% interval", "Clearing"),
        [
            (
                *(each.where, each.label, f"{each.count:,}"),
                *(percent(each.mean_confidence), percent(each.accuracy), _points(each.gap)),
                f"{_points(each.gap_low)} to {_points(each.gap_high)}",
                each.clearing_note,
            )
            for each in diagnoses
        ],
    )
    if diagnoses:
        say(note, "dim")
    for each in diagnoses:
        say()
        say(
            " ".join(filter(None, (f"{each.where}.", each.scope and f"{each.scope}.", each.origin)))
        )
        if grounds := each.grounds:
            kinds = (
                [("Resolver", r.resolver_id, r.outcomes, r.failures) for r in grounds.resolvers],
                [("Version", v.version, v.outcomes, v.failures) for v in grounds.versions],
            )
            if rows := [row for kind in kinds if any(row[1] for row in kind) for row in kind]:
                say_table(("It rests on", "Name", ">Outcomes", ">False"), rows)


def _show_exhibits(exhibits: Exhibits) -> None:
    _title(exhibits.title)
    say(exhibits.about)
    for each in exhibits.claims:
        facts = [
            f"said {percent(each.confidence)} and was {'true' if each.outcome else 'false'}",
            f"made {each.claimed_at:%Y-%m-%d %H:%M:%S} UTC" if each.claimed_at else None,
            each.domain and f"domain {each.domain}",
            each.version and f"version {each.version}",
            each.resolver_id and f"resolved by {each.resolver_id}",
        ]
        say(f"{each.claim_id}: {', '.join(filter(None, facts))}")
        for text in filter(None, (each.statement, each.link)):
            say(f"    {text}", "dim")


def _show_judged(judged: JudgedFigures | None) -> None:
    if judged is None:
        return
    line = f"Judges passed {percent(judged.accuracy)} of {judged.outcomes:,} claims."
    if corrected := judged.corrected:
        line += (
            f" Corrected by {corrected.count:,} spot checks, its accuracy is "
            f"{share(corrected.value)} ({share(corrected.low)} to {share(corrected.high)})."
        )
    say(line)


def _duration(seconds: float) -> str:
    unit, size = next((each for each in _TIME_UNITS if seconds >= each[1]), ("second", 1))
    return f"{seconds / size:g} {unit}{'s' * (seconds != size)}"


def _show_figures(report: CalibrationReport) -> None:
    def rolling(name: str, each: RollingFigures) -> tuple[str | None, ...]:
        means = (share(each.mean_confidence), share(each.accuracy), figure(each.brier))
        return (f"Lately (half-life {name})", f"about {each.weight:,.0f}", *means)

    life, by_count, by_time = report.lifetime, report.rolling_by_count, report.rolling_by_time
    means = (share(life.mean_confidence), share(life.accuracy), figure(life.brier))
    _section(
        "Figures",
        ("Over", ">Claims", ">Says", ">Right", ">Brier"),
        [
            ("Its life", f"{report.scored:,}", *means),
            rolling(f"{by_count.half_life:,.0f} outcomes", by_count),
            rolling(_duration(by_time.half_life), by_time),
        ],
    )
    say(
        f"Brier {figure(life.brier)} = miscalibration {figure(life.mcb)} - discrimination "
        f"{figure(life.dsc)} + uncertainty {figure(life.unc)}. ECE {figure(life.ece)}."
    )
    say(
        "Brier is the mean squared error of its confidence, and ECE its mean gap over ten ranges "
        "of confidence: 0 is best for both. With each confidence calibrated by its earlier "
        f"outcomes, Brier would be {figure(life.calibrated_brier)}.",
        "dim",
    )


def _show_reliability(report: CalibrationReport) -> None:
    _section(
        "Reliability",
        ("Confidence", ">Claims", ">Says", ">Right", "95% interval"),
        [
            (
                f"{percent(each.low)} to {percent(each.high)}",
                *(f"{each.count:,}", share(each.mean_confidence), share(each.accuracy)),
                f"{share(each.accuracy_low)} to {share(each.accuracy_high)}",
            )
            for each in report.bins
            if each.count
        ],
    )


def _show_domains(domains: Sequence[DomainFigures]) -> None:
    if not any(each.domain or each.shared for each in domains):
        return
    _section(
        "Domains",
        ("Domain", ">Scored", ">Says", ">Right", ">Brier", ">Calibrated", ">ECE", "Standing"),
        [
            (
                each.domain or ("(all others)" if each.shared else "(none)"),
                *(f"{each.scored:,}", share(each.mean_confidence), share(each.accuracy)),
                *map(figure, (each.brier, each.calibrated_brier, each.ece)),
                f"{each.label}. {each.note}" if each.note else each.label,
            )
            for each in domains
        ],
    )
