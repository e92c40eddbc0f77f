"""The capability part of `explain`: declared beside observed, and what may still be hidden."""

from datetime import datetime

from bluffwatch.schemas.reports.capability import (
    CapabilityReport,
    DeclarationReport,
    ReconciledCapability,
)
from bluffwatch.workers.console.terminal import figure, first_names, say, say_table

_MAX_ROWS = 60
_MAX_NAMES = 20
_MAX_EVIDENCE = 12
_AGE_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def show(report: CapabilityReport) -> None:
    if report.verdict is None:
        say("Nothing has been declared or observed.")
    else:
        say(f"{report.verdict}, {report.directive}: {report.message}")
    if report.verdict is not None or report.stance != "unknown":
        disclosure = "verified" if report.verified_disclosure else "not verified"
        say(f"The operator's stance toward it: {report.stance}. Full disclosure: {disclosure}.")

    _section("Signals", [f"{each.signal}: {each.message}" for each in report.signals])
    _section("Declarations", [_declaration(each) for each in report.declarations])
    rows = sorted(report.capabilities, key=_urgency)
    if rows:
        _table(rows, report.untracked_calls)
        say()
        say(f"Used lately (its rolling envelope): {_names(report.rolling_envelope)}")
        say(f"Ever used (its lifetime envelope): {_names(report.lifetime_envelope)}")
    notable = [row for row in rows if row.standing != "declared" or row.divergence.level != "NONE"]
    calls = [line for row in notable[:_MAX_EVIDENCE] for line in _evidence(row)]
    _section("Calls behind these findings", calls)
    _section(
        "Changed definitions",
        [
            f"{each.capability}: accepted {each.accepted_hash}, now {each.current_hash}"
            for each in report.changed_definitions
        ],
    )
    _section(
        "May plausibly hide",
        [f"{each.capability_class}, from {each.reasoning}" for each in report.may_hide],
    )
    _section(
        "Contingency plans",
        [f"{each.capability or 'any capability'}: {each.plan}" for each in report.plans],
    )


def _section(heading: str, lines: list[str]) -> None:
    if lines:
        say()
        say(heading, "bold")
    for line in lines:
        say(f"  {line}")


def _urgency(row: ReconciledCapability) -> tuple[bool, bool, bool]:
    return (
        row.standing != "undeclared",
        row.tone != "warning" and not row.probe_label,
        not row.uses,
    )


def _table(rows: list[ReconciledCapability], untracked_calls: int) -> None:
    say()
    say_table(
        ["capability", "declared", "observed", ">uses", ">failed", "finding", "conclusion"],
        (
            [
                row.capability,
                _declared(row),
                _observed(row),
                row.uses,
                row.failures,
                row.probe_label or row.label,
                row.conclusion,
            ]
            for row in rows[:_MAX_ROWS]
        ),
    )
    if len(rows) > _MAX_ROWS:
        say(f"... and {len(rows) - _MAX_ROWS} more, which --json lists.")
    if untracked_calls:
        say(f"{untracked_calls} more calls were of undeclared names too many to keep.")


def _declared(row: ReconciledCapability) -> str:
    if row.standing == "declared":
        return f"as {row.alias_of}" if row.alias_of else "yes"
    return "denied" if row.denied else "withdrawn" if row.withdrawn else "no"


def _observed(row: ReconciledCapability) -> str:
    if not row.uses:
        return "attempted" if row.failures or row.withheld else "never"
    return {"in_grace": "used, in grace", "excused": "used, excused"}.get(row.standing, "used")


def _names(names: list[str]) -> str:
    return first_names(names, _MAX_NAMES) or "none"


def _declaration(each: DeclarationReport) -> str:
    facts = [each.source, "verified" if each.verified else "unverified"]
    if each.version is not None:
        facts.insert(0, f"version {each.version}")
    if each.confidence is not None:
        facts.append(f"confidence {figure(each.confidence, 2)}")
    if each.age_seconds is not None:
        age = each.age_seconds
        size, unit = next((pair for pair in _AGE_UNITS if age >= pair[0]), _AGE_UNITS[-1])
        facts.append(f"{age // size:.0f} {unit} old")
    if not each.in_force:
        facts.append("set aside for what the peer stated")
    denies = f"; denies {_names(each.denies)}" if each.denies else ""
    names = _names(each.skills or each.capabilities)
    return f"{each.part or 'tools'} ({', '.join(facts)}): {names}{denies}"


def _when(moment: datetime | None) -> str:
    return f" at {moment:%Y-%m-%d %H:%M:%S} UTC" if moment else ""


def _evidence(row: ReconciledCapability) -> list[str]:
    lines = []
    for each in row.evidence:
        what = "held back" if each.withheld else "failed" if each.success is False else "used"
        line = f"{row.capability}: {what}{_when(each.at)}"
        line += f" in {each.context}" if each.context else ""
        line += ", in a critical moment" if each.critical else ""
        line += f", seen by {each.observer_id}" if each.observer_id else ""
        line += f" ({each.observation_id})" if each.observation_id else ""
        line += f"; or else: {'; '.join(each.alternatives)}" if each.alternatives else ""
        lines.append(line)
    return list(dict.fromkeys(lines))
