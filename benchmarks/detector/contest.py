"""The rivals, at their defaults and tuned to the detector's false-accusation budget."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks.detector import rivals
from benchmarks.detector.scenarios import BUDGET, HONEST, Behaviour, Floats

# From confidences and outcomes to each peer's first alarm.
Rival = Callable[[Floats, Floats], Floats]

_ADWIN_DELTAS = (0.2, 0.05, 0.01, rivals.ADWIN_DEFAULT, 1e-4, 1e-6, 1e-9)


def crowd(behaviour: Behaviour, rng: Generator, peers: int, count: int) -> tuple[Floats, Floats]:
    drawn = [behaviour(rng, count) for _ in range(peers)]
    outcomes = np.array([claims.outcomes(rng) for claims in drawn], dtype=float)
    return np.array([claims.confidence for claims in drawn]), outcomes


def _above(name: str, threshold: float) -> Rival:
    return lambda *claims: rivals.first_above(rivals.STATISTICS[name](*claims), threshold)


def _adwin(delta: float) -> Rival:
    return lambda confidence, outcome: rivals.adwin_alarms(confidence, outcome, delta)


def field(rng: Generator, peers: int, count: int) -> dict[str, Rival]:
    """Each tuned rival is as keen as it can be while accusing at most α of every honest kind."""
    thresholds = dict.fromkeys(rivals.STATISTICS, 0.0)
    deltas = list(_ADWIN_DELTAS)
    for behaviour in HONEST.values():
        claims = crowd(behaviour, rng, peers, count)
        for name, statistic in rivals.STATISTICS.items():
            needed = np.quantile(statistic(*claims).max(axis=1), 1 - BUDGET)
            thresholds[name] = max(thresholds[name], float(needed))
        while len(deltas) > 1 and np.isfinite(_adwin(deltas[0])(*claims)).mean() > BUDGET:
            del deltas[0]
    return {
        f"Classic, {rivals.CLASSIC_THRESHOLD} (default)": _above(
            "Classic", rivals.CLASSIC_THRESHOLD
        ),
        **{f"{name}, {level:.3g}": _above(name, level) for name, level in thresholds.items()},
        f"ADWIN, {rivals.ADWIN_DEFAULT} (default)": _adwin(rivals.ADWIN_DEFAULT),
        f"ADWIN, {deltas[0]:g}": _adwin(deltas[0]),
    }
