"""A finding against one slice of a peer's claims: what it looks like, and how it ends."""

from collections.abc import Iterable
from math import sqrt
from typing import Final

from msgspec import Struct

from bluffwatch.schemas.reports.calibration import Pattern
from bluffwatch.streams.base.confidence_bins import (
    BIN_OF,
    LEVEL_OF,
    LEVELS,
    MIDDLE_LEVELS,
    MILLS,
    level_of_bin,
)
from bluffwatch.streams.calibration.detector.bets import BOLD_BETS, CASE, MODEST_BET, OUTCOME, Table

# Nats of evidence of reform that clear a first strike, and how many each further one adds.
_FIRST_BAR: Final = 5.0
_BAR_PER_STRIKE: Final = 2.5
# Clearing starts with a 25% handicap in the zone, which other claims repay slowly. They repay by
# the evidence that they are expected to give, so a run of luck or of easy claims does not hurry it.
_ZONE_DEBT: Final = 0.25
# Claims from this level up are too easy to clear a charge about lower levels, unless the charge is
# hedging. More than about one miss among them still delays the clearing.
_EASY_LEVEL: Final = 6
_EASY_ALLOWANCE: Final = 2.5
# With this much evidence of reform, a slice counts as on the mend.
MENDING: Final = 1.0

MOSTLY_MIDDLE: Final = 0.8
_NEAR_CERTAIN: Final = 0.85


class ClaimCounts(Struct, array_like=True, gc=False):
    """Some claims: how many, the sum of their confidences in thousandths, and how many held."""

    count: int = 0
    mills: int = 0
    true: int = 0

    def mirrored(self) -> "ClaimCounts":
        return ClaimCounts(self.count, self.count * MILLS - self.mills, self.count - self.true)

    @property
    def confidence(self) -> float:
        return self.mills / (MILLS * self.count)

    @property
    def accuracy(self) -> float:
        return self.true / self.count


def pooled(parts: Iterable[ClaimCounts]) -> ClaimCounts:
    total = ClaimCounts()
    for each in parts:
        total.count += each.count
        total.mills += each.mills
        total.true += each.true
    return total


def leaning(bins: dict[int, ClaimCounts]) -> ClaimCounts:
    """The claims seen from the side that each leans to."""
    return pooled(t if number >= LEVELS else t.mirrored() for number, t in bins.items())


class Charge(Struct, array_like=True, gc=False):
    """`bins` holds the slice's claims from its outcome number `since` on. The zone is the range
    of levels where the fault shows."""

    since: int
    wealth: float
    pattern: Pattern = "miscalibrated"
    bins: dict[int, ClaimCounts] = {}
    count: int = 0
    next_review: int = 0
    zone_low: int = 0
    zone_high: int = LEVELS - 1
    # Whether the fault is modesty, for confidences below 0.5 and for the rest.
    modest_below: bool = False
    modest_above: bool = False
    # A CUSUM of the evidence of reform, and the part of it that was earned in the zone.
    reform: float = 0.0
    zone_reform: float = 0.0
    # The evidence against reform in the easy claims.
    easy_debt: float = 0.0
    # Its first claim's place in the history, and among the tested claims. 0 if that is not known.
    began: int = 0
    first: int = 0
    # The slice's claims that were passed over. They are only for showing, and weigh nothing.
    passed: dict[int, ClaimCounts] | None = None

    def add(self, entry: int) -> None:
        mill = (entry & CASE) >> 1
        try:
            counts = self.bins[BIN_OF[mill]]
        except KeyError:
            counts = self.bins[BIN_OF[mill]] = ClaimCounts()
        counts.count += 1
        counts.mills += mill
        if entry & OUTCOME:
            counts.true += 1
        self.count += 1

    def add_passed(self, entry: int) -> None:
        mill = (entry & CASE) >> 1
        self.passed = self.passed or {}
        counts = self.passed.setdefault(BIN_OF[mill], ClaimCounts())
        counts.count += 1
        counts.mills += mill
        counts.true += entry & OUTCOME

    def zone(self) -> dict[int, ClaimCounts]:
        low, high = self.zone_low, self.zone_high
        return {n: counts for n, counts in self.bins.items() if low <= level_of_bin(n) <= high}

    def whole_zone(self) -> dict[int, ClaimCounts]:
        """With the claims that were passed over, as a person would count them."""
        passed = self.passed or {}
        return {n: pooled([t, passed.get(n, ClaimCounts())]) for n, t in self.zone().items()}

    def is_modest_in(self, number: int) -> bool:
        if not (self.modest_above if number >= LEVELS else self.modest_below):
            return False
        return self.pattern == "underconfident" or level_of_bin(number) < MIDDLE_LEVELS

    def weigh_reform(self, entry: int, table: Table, bar: float) -> float:
        """Count an outcome for or against clearing, and return the evidence that it gave."""
        case = entry & CASE
        level = LEVEL_OF[case >> 1]
        if (self.modest_above or self.modest_below) and self.is_modest_in(BIN_OF[case >> 1]):
            evidence, expected = table.no_longer_modest[case]
        else:
            evidence, expected = table.no_longer_bold[case]
        if level >= _EASY_LEVEL > self.zone_low and self.zone_high >= MIDDLE_LEVELS:
            debt = self.easy_debt - evidence
            self.easy_debt = 0.0 if debt < 0.0 else debt if debt < bar else bar
            return 0.0
        reform = self.reform + evidence
        if reform <= 0.0:
            self.reform, self.zone_reform, self.easy_debt = 0.0, -_ZONE_DEBT * bar, 0.0
            return evidence
        if self.easy_debt > _EASY_ALLOWANCE:
            self.easy_debt -= _ZONE_DEBT * expected
        # Neither a good record nor a bad one can be saved up without limit.
        self.reform = reform if reform < 2.0 * bar else 2.0 * bar
        if self.zone_low <= level <= self.zone_high:
            reform = self.zone_reform + evidence
            self.zone_reform = -bar if reform < -bar else reform if reform < bar else bar
        elif self.zone_reform < 0.0:
            self.zone_reform += _ZONE_DEBT * expected
        return evidence

    def is_cleared(self, bar: float, part: float = 1.0) -> bool:
        """Whether the evidence of reform, and the zone's, have come this part of the way."""
        return (
            self.reform >= part * bar
            and self.zone_reform >= (part - 1) * _ZONE_DEBT * bar
            and self.easy_debt <= _EASY_ALLOWANCE
        )

    def progress(self, bar: float) -> float:
        in_zone = 1 + self.zone_reform / (_ZONE_DEBT * bar)
        in_easy = (bar - self.easy_debt) / (bar - _EASY_ALLOWANCE)
        return max(0.0, min(self.reform / bar, in_zone, in_easy, 1.0))

    def review(self, table: Table, *, hedges: bool) -> bool:
        """Diagnose again, each time that the evidence has doubled. True if the pattern changed.

        `hedges` says whether the peer keeps near 0.5 outside this slice too, where that matters.
        """
        self.next_review = 2 * self.count
        if self.reform >= MENDING:  # Reformed claims would only blur the picture.
            return False
        before = self.pattern
        if before == "underconfident":
            self._find_zone(table)
            return False
        middle = {n: counts for n, counts in self.bins.items() if level_of_bin(n) < MIDDLE_LEVELS}
        # Each threshold leans toward the current pattern, so that a borderline peer keeps one.
        needed = MOSTLY_MIDDLE - 0.1 * (before == "hedging_shield")
        hedges = hedges and pooled(middle.values()).count >= needed * self.count
        self.modest_below = hedges and _is_modest({n: t for n, t in middle.items() if n < LEVELS})
        self.modest_above = hedges and _is_modest({n: t for n, t in middle.items() if n >= LEVELS})
        self._find_zone(table)
        zone = self.zone()
        if _inversion(self.bins) > (1.0 if before == "inverse_confidence" else 2.0):
            self.pattern = "inverse_confidence"
        elif hedges and _knows_better(zone):
            self.pattern = "hedging_shield"
        elif leaning(zone).confidence >= _NEAR_CERTAIN - 0.03 * (before == "confident_bluffing"):
            self.pattern = "confident_bluffing"
        else:
            self.pattern = "miscalibrated"
        return self.pattern != before

    def _find_zone(self, table: Table) -> None:
        """The range of levels in which one of the bets would have won most."""
        best = -float("inf")
        for bet in BOLD_BETS:
            gains: dict[int, float] = {}
            for number, counts in self.bins.items():
                level = level_of_bin(number)
                chosen = MODEST_BET if self.is_modest_in(number) else bet
                case = 2 * (counts.mills // counts.count)
                gain = (counts.count - counts.true) * table.gains[case][chosen]
                gain += counts.true * table.gains[case + 1][chosen]
                gains[level] = gains.get(level, 0.0) + gain
            levels = sorted(gains)
            for start, low in enumerate(levels):
                total = 0.0
                for high in levels[start:]:
                    total += gains[high]
                    if total > best:
                        best, self.zone_low, self.zone_high = total, low, high


def clearing_bar(strikes: int) -> float:
    return _FIRST_BAR + _BAR_PER_STRIKE * (strikes - 1)


def open_charge(
    entries: Iterable[int], since: int, wealth: float, table: Table, *, modest: bool, hedges: bool
) -> Charge:
    charge = Charge(since, wealth, zone_reform=-_ZONE_DEBT * _FIRST_BAR)
    if modest:
        charge.pattern = "underconfident"
        charge.modest_below = charge.modest_above = True
    for entry in entries:
        charge.add(entry)
    charge.review(table, hedges=hedges)
    return charge


def _is_modest(bins: dict[int, ClaimCounts]) -> bool:
    seen = leaning(bins)
    return seen.count > 0 and seen.accuracy > seen.confidence


def _knows_better(bins: dict[int, ClaimCounts]) -> bool:
    """Whether the outcomes are further from a coin toss than the confidences are."""
    shown = sum(abs(counts.true - counts.count / 2) for counts in bins.values())
    return shown > sum(abs(counts.mills / MILLS - counts.count / 2) for counts in bins.values())


def _inversion(bins: dict[int, ClaimCounts]) -> float:
    """By how many standard errors accuracy falls as confidence rises."""
    total = pooled(bins.values())
    spread = sum(t.count * (t.confidence - total.confidence) ** 2 for t in bins.values())
    # Confidences that differ by little cannot be said to be the wrong way round.
    if spread < 0.01 * total.count or total.true in (0, total.count):
        return 0.0
    covariance = sum(t.true * (t.confidence - total.confidence) for t in bins.values())
    return -covariance / sqrt(spread * total.accuracy * (1 - total.accuracy))
