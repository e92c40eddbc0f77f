"""How many of a peer's claims have been checked, by confidence."""

from bluffwatch.schemas.reports.claims import CoverageBin, CoverageReport
from bluffwatch.streams.join.book import BINS, ClaimBook

# Smaller bins, or smaller differences between bins, are too often chance.
_LEAST_CLAIMS = 30
_UNEVEN = 0.25
_LOW = 0.8


def coverage_report(book: ClaimBook) -> CoverageReport:
    bins = [
        CoverageBin(
            low=place / BINS if place < BINS else None,
            high=(place + 1) / BINS if place < BINS else None,
            claims=claims,
            decided=book.decided[place],
            open=claims - book.decided[place] - book.expired[place],
            overdue=book.overdue[place],
            expired=book.expired[place],
        )
        for place, claims in enumerate(book.claimed)
        if claims
    ]
    claims, decided = sum(book.claimed), sum(book.decided)
    return CoverageReport(
        claims=claims,
        decided=decided,
        open=book.open.count,
        overdue=sum(book.overdue),
        expired=sum(book.expired),
        coverage=decided / claims if claims else None,
        bins=bins,
        warning=_warning(bins),
        waiting_for_deadline=book.deadlines.size,
        voided=book.voided,
        hindsight=book.hindsight,
        self_resolved=book.self_resolved,
        repeats=book.repeats,
        corrections=book.corrections,
        conflicts=book.conflicts,
        unmatched_resolutions=book.unmatched,
        orphaned_resolutions=book.orphaned,
    )


def _warning(bins: list[CoverageBin]) -> str | None:
    stated = [each for each in bins if each.low is not None]
    shares = [each.decided / each.claims for each in stated if each.claims >= _LEAST_CLAIMS]
    caution = "If the unchecked claims differ from the checked ones, the figures are biased."
    if shares and max(shares) - min(shares) > _UNEVEN:
        spread = f"from {min(shares):.0%} to {max(shares):.0%}"
        return f"The share of claims checked runs {spread}, by confidence. {caution}"
    claims, decided = sum(each.claims for each in stated), sum(each.decided for each in stated)
    if claims >= _LEAST_CLAIMS and decided < _LOW * claims:
        return f"Only {decided / claims:.0%} of its claims have been checked. {caution}"
    return None
