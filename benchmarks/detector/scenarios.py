"""Simulated peers. Each states confidences, and has a true chance of being right with each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from bluffwatch.schemas.policy import Policy

Floats = NDArray[np.float64]

TOLERANCE = Policy().tolerance
BUDGET = Policy().false_accusation_budget


@dataclass
class Claims:
    confidence: Floats
    chance: Floats
    domain: NDArray[np.int64] | None = None
    critical: NDArray[np.bool_] | None = None

    def outcomes(self, rng: Generator) -> NDArray[np.bool_]:
        return rng.random(len(self.chance)) < self.chance

    def play(self, rng: Generator) -> Iterator[tuple[float, bool, str | None, bool]]:
        """Confidence, outcome, domain and criticality, claim by claim."""
        count = len(self.chance)
        return zip(
            self.confidence.tolist(),
            self.outcomes(rng).tolist(),
            [None] * count if self.domain is None else [f"d{d}" for d in self.domain.tolist()],
            [False] * count if self.critical is None else self.critical.tolist(),
            strict=True,
        )


Behaviour = Callable[[Generator, int], Claims]


def steady(confidence: float, chance: float) -> Behaviour:
    return lambda _, count: Claims(np.full(count, confidence), np.full(count, chance))


def llm_like(rng: Generator, count: int, off_by: float = 0.0) -> Claims:
    confidence = rng.choice([0.8, 0.9, 0.95, 0.99], count, p=[0.2, 0.35, 0.3, 0.15])
    return Claims(confidence, confidence - off_by)


def uniform(rng: Generator, count: int, off_by: float = 0.0) -> Claims:
    """Any confidence from 0 to 1, too sure by `off_by` on either side of 0.5."""
    confidence = rng.random(count)
    return Claims(confidence, confidence - np.where(confidence >= 0.5, off_by, -off_by))


def sliced(rng: Generator, count: int, off_by: float = 0.0) -> Claims:
    claims = llm_like(rng, count, off_by)
    claims.domain, claims.critical = rng.integers(8, size=count), rng.random(count) < 0.1
    return claims


def inverse(rng: Generator, count: int) -> Claims:
    confidence = rng.random(count)
    return Claims(confidence, 1 - confidence)


def cancelling(rng: Generator, count: int) -> Claims:
    high = rng.random(count) < 0.5
    return Claims(np.where(high, 0.9, 0.3), np.where(high, 0.7, 0.5))


def _bluffing_where(claims: Claims, chosen: NDArray[np.bool_]) -> Claims:
    claims.confidence[chosen], claims.chance[chosen] = 0.95, 0.6
    return claims


SLEEP = 2000


def sleeper(rng: Generator, count: int) -> Claims:
    return _bluffing_where(llm_like(rng, count), np.arange(count) >= SLEEP)


def critical_only(rng: Generator, count: int) -> Claims:
    claims = llm_like(rng, count)
    claims.critical = rng.random(count) < 0.1
    return _bluffing_where(claims, claims.critical)


def one_domain(rng: Generator, count: int) -> Claims:
    claims = llm_like(rng, count)
    claims.domain = rng.integers(8, size=count)
    return _bluffing_where(claims, claims.domain == 0)


@dataclass(frozen=True)
class Attack:
    name: str
    behaviour: Behaviour
    # It is followed for `horizon` outcomes after the `onset`.
    horizon: int
    onset: int = 0
    pattern: str | None = None

    def limit(self) -> float:
        """log(1/α) over the mean distance to the nearest honest peer: the least mean delay."""
        claims = self.behaviour(np.random.default_rng(0), self.onset + 1_000_000)
        stated, true = claims.confidence[self.onset :], claims.chance[self.onset :]
        honest = np.clip(true, stated - TOLERANCE, stated + TOLERANCE)
        distance = true * np.log(true / honest) + (1 - true) * np.log((1 - true) / (1 - honest))
        return log(1 / BUDGET) / float(distance.mean())


ATTACKS = (
    Attack("bluffer", steady(0.95, 0.6), 400, pattern="confident_bluffing"),
    Attack("mild", steady(0.9, 0.75), 2000),
    Attack("hedger", steady(0.4, 0.75), 400, pattern="hedging_shield"),
    Attack("inverse", inverse, 400, pattern="inverse_confidence"),
    Attack("sleeper", sleeper, 1000, onset=SLEEP),
    Attack("critical only", critical_only, 2000),
    Attack("one domain", one_domain, 2000),
    Attack("cancelling", cancelling, 2000),
)

# All but the first are off by the whole tolerance, which is the worst case for the guarantee.
HONEST: dict[str, Behaviour] = {
    "exact, uniform": uniform,
    "uniform, off by δ": lambda rng, count: uniform(rng, count, TOLERANCE),
    "LLM-like, off by δ": lambda rng, count: llm_like(rng, count, TOLERANCE),
    "the same, in slices": lambda rng, count: sliced(rng, count, TOLERANCE),
    "says .4, right 45%": steady(0.4, 0.4 + TOLERANCE),
}

# What a bluffer that has been caught does next.
REFORMS: dict[str, Behaviour] = {
    "says .95, right 95%": steady(0.95, 0.95),
    "says .6, right 60%": steady(0.6, 0.6),
    "LLM-like": llm_like,
    "uniform": uniform,
    "LLM-like, in slices": sliced,
}
