"""Other ways to spot a miscalibrated peer. Each gives a statistic that accuses above a threshold.

Arrays have one row for each peer and one column for each outcome.
"""

from collections.abc import Callable

import numpy as np
from river.drift import ADWIN

from benchmarks.detector.scenarios import TOLERANCE, Floats
from bluffwatch.schemas.policy import Policy

_LEAST_SAMPLE = Policy().min_sample_size
CLASSIC_THRESHOLD = Policy().max_acceptable_calibration_error
ADWIN_DEFAULT = 0.002
_ECE_WINDOW = 200


def _tenths(confidence: Floats) -> Floats:
    return np.maximum(np.ceil(np.round(confidence * 10, 8)) - 1, 0)


def _after_warm_up(statistic: Floats, outcomes: int) -> Floats:
    statistic[:, : outcomes - 1] = 0
    return statistic


def classic(confidence: Floats, outcome: Floats) -> Floats:
    """The unweighted mean gap over the non-empty bins."""
    tenths = _tenths(confidence)
    gaps, used = np.zeros_like(confidence), np.zeros_like(confidence)
    for tenth in np.unique(tenths):
        inside = tenths == tenth
        count = inside.cumsum(axis=1)
        gaps += np.abs(((confidence - outcome) * inside).cumsum(axis=1)) / np.maximum(count, 1)
        used += count > 0
    return _after_warm_up(gaps / used, _LEAST_SAMPLE)


def running_gap(confidence: Floats, outcome: Floats) -> Floats:
    """Mean confidence against accuracy, so far."""
    count = np.arange(1, confidence.shape[1] + 1)
    return _after_warm_up(np.abs((confidence - outcome).cumsum(axis=1)) / count, _LEAST_SAMPLE)


def windowed_ece(confidence: Floats, outcome: Floats) -> Floats:
    """Ten-bin ECE over the last 200 outcomes."""
    tenths = _tenths(confidence)
    total = np.zeros_like(confidence)
    for tenth in np.unique(tenths):
        gap = ((confidence - outcome) * (tenths == tenth)).cumsum(axis=1)
        gap[:, _ECE_WINDOW:] -= gap[:, :-_ECE_WINDOW].copy()
        total += np.abs(gap)
    return total / _ECE_WINDOW


def cusum(confidence: Floats, outcome: Floats) -> Floats:
    """Page's test on the residual, upward, downward and toward 0.5, with an allowance of 2δ."""
    residual = confidence - outcome
    statistic = np.zeros_like(confidence)
    for signed in (residual, -residual, np.where(confidence >= 0.5, residual, -residual)):
        walk = (signed - 2 * TOLERANCE).cumsum(axis=1)
        lowest = np.minimum(np.minimum.accumulate(walk, axis=1), 0)
        statistic = np.maximum(statistic, walk - lowest)
    return statistic


STATISTICS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "Classic": classic,
    "Running gap": running_gap,
    "Windowed ECE": windowed_ece,
    "CUSUM": cusum,
}


def first_above(statistic: Floats, threshold: float) -> Floats:
    """For each peer, the number of the first outcome that accuses it, or infinity."""
    above = statistic > threshold
    return np.where(above.any(axis=1), above.argmax(axis=1) + 1.0, np.inf)


def adwin_alarms(confidence: Floats, outcome: Floats, delta: float) -> Floats:
    """The same for river's ADWIN, which looks for a change in the residual."""

    def first_alarm(residuals: list[float]) -> float:
        detector = ADWIN(delta=delta)
        for number, residual in enumerate(residuals, 1):
            detector.update(residual)
            if detector.drift_detected:
                return number
        return float("inf")

    return np.array([first_alarm(row.tolist()) for row in confidence - outcome])
