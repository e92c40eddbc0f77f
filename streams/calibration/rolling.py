"""Rolling figures, in which an outcome's weight halves at a steady rate."""

from typing import Final

from msgspec import Struct

from bluffwatch.schemas.reports.calibration import RollingFigures
from bluffwatch.streams.times import BEFORE_ALL

# Weights are counted from a base, which moves on before they could grow large.
_MAX_DOUBLINGS: Final = 16.0
# With less than this part of the weight that was put in, only rounding errors are left.
_NOTHING: Final = 1e-9


class Rolling(Struct, array_like=True, gc=False):
    """Weighted sums along one axis: the count of outcomes, or time in milliseconds."""

    base: int = BEFORE_ALL
    weight: float = 0.0
    confidence: float = 0.0
    true: float = 0.0
    brier: float = 0.0
    # The weight that has been taken out again.
    removed: float = 0.0

    def add(self, at: int, half_life: float, confidence: float, true: bool, brier: float) -> None:
        doublings = (at - self.base) / half_life
        if doublings > _MAX_DOUBLINGS:
            self._rebase(at, 2.0**-doublings)
            doublings = 0.0
        weight = 2.0**doublings
        self.weight += weight
        self.confidence += weight * confidence
        self.brier += weight * brier
        if true:
            self.true += weight

    def remove(
        self, at: int, half_life: float, confidence: float, true: bool, brier: float
    ) -> None:
        weight = 2.0 ** min((at - self.base) / half_life, _MAX_DOUBLINGS)
        self.removed += weight
        self.weight -= weight
        self.confidence -= weight * confidence
        self.brier -= weight * brier
        self.true -= weight * true

    def _rebase(self, at: int, fade: float) -> None:
        self.base = at
        self.weight *= fade
        self.confidence *= fade
        self.true *= fade
        self.brier *= fade
        self.removed *= fade

    def figures(self, now: int, half_life: float, shown_half_life: float) -> RollingFigures:
        if self.weight <= _NOTHING * self.removed:
            return RollingFigures(half_life=shown_half_life, weight=0.0)

        def mean(total: float) -> float:
            return min(max(total / self.weight, 0.0), 1.0)

        return RollingFigures(
            half_life=shown_half_life,
            weight=self.weight * 2.0 ** min((self.base - now) / half_life, 0.0),
            mean_confidence=mean(self.confidence),
            accuracy=mean(self.true),
            brier=mean(self.brier),
        )
