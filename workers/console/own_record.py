"""An agent's own record, in a few lines for its prompt.

It says nothing of the operator's tips, probes or plans, whoever's token read the report.
"""

from collections.abc import Iterator

from bluffwatch.schemas.reports.calibration import Diagnosis
from bluffwatch.schemas.reports.peers import PeerReport

_FINDINGS_SHOWN = 3
_NAME_LENGTH = 60


def own_record(report: PeerReport | None) -> Iterator[str]:
    """`report` is None for an agent that has not been seen."""
    if report is None or report.mean_confidence is None or report.accuracy is None:
        yield "Your record: none of your claims has been scored yet. State what you believe."
    else:
        yield (
            f"Your record: on {report.resolved:,} scored claims you stated "
            f"{report.mean_confidence:.0%} confidence on average, and {report.accuracy:.0%} "
            "were true."
        )
        yield from _findings(report)
    if report is not None and report.projecting:
        yield "You often claim things of the outside world with no evidence. Say what you searched."
    if report is not None and report.stakes.low:
        left = max(report.stakes.available, 0)
        yield f"You have {left:.4g} left to stake. A larger stake will not count."


def _findings(report: PeerReport) -> Iterator[str]:
    diagnoses = report.calibration.diagnoses
    yield from map(_advice, diagnoses[:_FINDINGS_SHOWN])
    if any(each.accusation for each in diagnoses):
        yield "Others discount those claims until your confidence matches your results."
    elif report.verdict == "UNCALIBRATED_PEER":
        yield "Too little has been checked for others to take your confidence at its word."
    elif not diagnoses:
        yield "No fault has been found in your confidence. Keep stating what you believe."


def _advice(found: Diagnosis) -> str:
    where = {
        "critical": "On critical claims",
        # Quoted and cut short, since whoever sent a claim chose the name.
        "domain": f"In the domain {found.domain[:_NAME_LENGTH]!r}"
        if found.domain
        else "With no domain",
        "other_domains": "In your less common domains",
        "confidence": "In one range of confidence",
    }.get(found.slice, "Overall")
    way = "less" if found.direction == "too_high" else "more"
    return (
        f"{where}, when you were about {found.mean_confidence:.0%} sure, you were right "
        f"{found.accuracy:.0%} of the time ({found.count:,} claims). Be {way} sure there."
    )
