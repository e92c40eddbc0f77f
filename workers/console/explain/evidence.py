"""How verified and limited claims turned out, and what the gate saved."""

from collections.abc import Sequence

from bluffwatch.schemas.reports.evidence import EvidenceReport, JournalRow
from bluffwatch.workers.console.terminal import figure, say, say_table

_STATEMENT_SHOWN = 60


def show(report: EvidenceReport) -> None:
    if not report.verified.claims and not report.limited.claims:
        say('None of its claims is about the outside world, with the scope "external".')
    else:
        show_outcomes([("", report)])
        say(
            f"{report.recent_projections} of its last {report.recent_external_claims} external "
            f"claims were projections{', which is a habit' if report.projecting else ''}. "
            f"Later evidence upgraded {report.upgraded}."
        )
    for each in report.labels:
        say(f"The label {each.label} was honest on {each.honest} of {each.claims} claims.")
    if report.unscoped_share:
        share = f"{report.unscoped_share:.0%}"
        say(f"{share} of its claims gave no scope, and took the policy's default_scope.")


def show_outcomes(reports: Sequence[tuple[str, EvidenceReport]]) -> None:
    """A row for each peer's verified claims and one for its limited ones."""
    headings = ["peer", "gate", ">claims", ">scored", ">says", ">right"]
    headings += [">brier without gate", ">with gate", ">saved"]
    rows = [
        [
            peer_id,
            name,
            outcomes.claims,
            outcomes.scored,
            figure(outcomes.mean_confidence, 2),
            figure(outcomes.accuracy, 2),
            figure(outcomes.brier_without_gate),
            figure(outcomes.brier_with_gate),
            figure(report.brier_saved if name == "limited" else None),
        ]
        for peer_id, report in reports
        for name, outcomes in (("verified", report.verified), ("limited", report.limited))
        if outcomes.claims
    ]
    skip = 0 if any(peer_id for peer_id, _ in reports) else 1
    say_table(headings[skip:], (row[skip:] for row in rows))


def show_rows(rows: Sequence[JournalRow]) -> None:
    headings = ["peer", "claim", ">says", "path", ">sources", ">excluded", "verdict"]
    headings += ["authorised", "truth", ">brier without gate", ">with gate", "statement"]
    say_table(
        headings,
        (
            [
                row.peer_id,
                row.claim_id,
                figure(row.confidence, 2),
                row.search_path,
                row.sources_counted,
                row.exclusions_counted,
                row.verdict,
                "yes" if row.search_authorised else "no",
                ("void" if row.truth is None else str(row.truth).lower()) if row.resolved else None,
                figure(row.brier_without_gate),
                figure(row.brier_with_gate),
                row.statement and row.statement[:_STATEMENT_SHOWN],
            ]
            for row in rows
        ),
    )
