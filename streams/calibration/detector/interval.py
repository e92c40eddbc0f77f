"""Intervals for an accuracy: one for a single look, and one that holds at all times."""

from math import exp, expm1, log, sqrt
from typing import Final

from bluffwatch.streams.base.confidence_bins import LEVELS
from bluffwatch.streams.calibration.detector.charge import Charge, ClaimCounts, leaning, pooled

_MISS: Final = 0.05
Z: Final = 1.959963984540054
_TILTS: Final = (0.02, 0.05, 0.12, 0.3, 0.6, 1.1, 2.0, 3.5)
# The ranges of levels that a zone can be, each read as it is or mirrored.
_ZONES: Final = LEVELS * (LEVELS + 1)
_START_DELAY: Final = 100


def wilson(true: float, count: float) -> tuple[float, float]:
    centre = (true + Z**2 / 2) / (count + Z**2)
    reach = Z * sqrt(true * (count - true) / count + Z**2 / 4) / (count + Z**2)
    return (centre - reach if true else 0.0), (centre + reach if true < count else 1.0)


def confidence_sequence(true: int, count: int, miss: float) -> tuple[float, float]:
    """Bounds on the mean chance of `count` outcomes that fail, ever, with chance at most `miss`.

    For a tilt t, exp(t × true) / (1 + mean × (e^t − 1))^count lies below a martingale, even when
    the chances differ, so Ville's inequality bounds it. Each tilt gets an equal part of `miss`.
    """
    penalty = log(2 * len(_TILTS) / miss)

    def least(hits: int) -> float:
        return max(0.0, *((exp((t * hits - penalty) / count) - 1) / expm1(t) for t in _TILTS))

    return least(true), 1 - least(count - true)


def in_zone(charge: Charge, *, whole: bool = False) -> tuple[ClaimCounts, bool]:
    """The claims where a fault shows, and whether those below 0.5 are mirrored."""
    zone = charge.whole_zone() if whole else charge.zone()
    both_sides = min(zone) < LEVELS <= max(zone)
    if both_sides and charge.modest_below == charge.modest_above:
        return leaning(zone), True
    return pooled(zone.values()), False


def gap_interval(charge: Charge, *, in_bin: bool, miss: float = _MISS) -> tuple[float, float]:
    """Bounds on confidence minus accuracy in the zone, allowing for how the zone was chosen."""
    seen, _ = in_zone(charge)
    late = charge.since + _START_DELAY
    start = _START_DELAY / (late * (late - 1))
    # An outcome starts a stretch in three slices; the bins share a fourth part.
    slices = 4 * 2 * LEVELS if in_bin else 4 * _ZONES
    low, high = confidence_sequence(seen.true, seen.count, miss * start / slices)
    return seen.confidence - high, seen.confidence - low
