"""`calibrated_confidence`: what a stated confidence has turned out to mean, by bin and domain."""

from collections.abc import Mapping
from typing import Final

from msgspec import Struct

from bluffwatch.streams.base.confidence_bins import BINS, LEVELS, bin_range
from bluffwatch.streams.base.fast_struct import fast_fields

# A lesson is halved when it holds this many outcomes, so it follows a peer that changes. It fades
# only by claims of its own kind: a flood of others cannot make it forget.
MEMORY: Final = 512.0

# In outcomes: the weight of the prior in a peer's bin, and of the peer's bin in a domain's.
_PRIOR_WEIGHT: Final = 12.0
# With this many outcomes a lesson needs no prior.
_SELF_SUFFICIENT: Final = 200.0
# The prior pulls this far toward 0.5: much for a newcomer, and less as its record grows.
_NEWCOMER_DOUBT: Final = 0.6
_LASTING_DOUBT: Final = 0.05
_NEWCOMER_OUTCOMES: Final = 20.0
# An outcome in another bin of the domain counts for this much, for each step between the bins.
_KINSHIP: Final = 0.5
_LEAST: Final = 0.005
_MOST: Final = 0.995

# How far the middle of each bin is from certainty.
_ROOM: Final = tuple(0.5 - abs(sum(bin_range(number)) / 2 - 0.5) for number in range(BINS))


def _kinship(number: int, other: int) -> tuple[float, float, float]:
    """What another bin's weight counts for here, and its surprise if above 0 and if not."""
    # Bins on opposite sides of 0.5 say nothing about each other.
    if number == other or number // LEVELS != other // LEVELS:
        return 0.0, 0.0, 0.0
    full = _KINSHIP ** abs(number - other)
    # Being better than 0.6 says little for 0.95, which has less room to be better.
    if_better = full * min(_ROOM[number] / _ROOM[other], 1.0)
    return (full, if_better, full) if number >= LEVELS else (full, full, if_better)


_KINSHIPS: Final = [[_kinship(number, other) for other in range(BINS)] for number in range(BINS)]


@fast_fields
class Lesson(Struct, array_like=True, gc=False):
    """Outcome minus confidence, summed over a bin's claims."""

    weight: float = 0.0
    surprise: float = 0.0
    # The peer's count of scored outcomes when it was last halved, and the time before.
    halved: int = 0
    halved_before: int = 0

    def halve(self, scored: int) -> None:
        self.weight /= 2
        self.surprise /= 2
        self.halved_before, self.halved = self.halved, scored

    def amend(self, score_number: int, surprise: float, sign: int) -> None:
        """Put in or take out an earlier outcome, unless it has faded to a quarter or less."""
        if score_number > self.halved_before:
            weight = sign * (1.0 if score_number > self.halved else 0.5)
            self.weight += weight
            self.surprise += weight * surprise

    def loosen(self, scored: int, weight: float) -> None:
        """Keep what was learned, but let a few new outcomes overturn it."""
        if self.weight > weight:
            self.surprise *= weight / self.weight
            self.weight = weight
            self.halved = self.halved_before = scored


def estimate(
    confidence: float,
    tested: int,
    of_peer: Lesson | None,
    here: Lesson | None,
    number: int = 0,
    in_domain: Mapping[int, Lesson] | None = None,
) -> float:
    """The chance that a claim in bin `number` is true.

    Each step starts from the last: a prior, the peer's bin, the domain's other bins, and its own.
    """
    if here is not None and here.weight >= _SELF_SUFFICIENT:
        return _bounded(confidence, here.surprise / here.weight)
    newness = _NEWCOMER_OUTCOMES / (_NEWCOMER_OUTCOMES + tested)
    shift = (0.5 - confidence) * (_LASTING_DOUBT + _NEWCOMER_DOUBT * newness)
    # The peer's lesson adds nothing when it was all learned in this domain.
    if of_peer is not None and (here is None or here.weight < of_peer.weight):
        shift = (of_peer.surprise + _PRIOR_WEIGHT * shift) / (of_peer.weight + _PRIOR_WEIGHT)
    return _refine(confidence, shift, here, number, in_domain)


def estimate_for_version(
    confidence: float,
    general: float,
    of_peer: Lesson | None,
    of_version: Lesson | None,
    number: int,
    in_domain: Mapping[int, Lesson],
) -> float:
    """Move the peer's estimate by how this version differs, and then follow its own domain."""
    shift = general - confidence
    if of_version is not None and of_peer is not None and of_peer.weight > 0.0:
        expected = of_version.weight * of_peer.surprise / of_peer.weight
        shift += (of_version.surprise - expected) / (of_version.weight + _PRIOR_WEIGHT)
    return _refine(confidence, shift, in_domain.get(number), number, in_domain)


def _refine(
    confidence: float,
    shift: float,
    here: Lesson | None,
    number: int,
    in_domain: Mapping[int, Lesson] | None,
) -> float:
    """Start from `confidence + shift`, and follow the domain's other bins and then this one."""
    if in_domain:
        kinships, weight, total = _KINSHIPS[number], _PRIOR_WEIGHT, _PRIOR_WEIGHT * shift
        for other, lesson in in_domain.items():
            kinship, if_above, if_below = kinships[other]
            surprise = lesson.surprise
            weight += kinship * lesson.weight
            total += (if_above if surprise > 0.0 else if_below) * surprise
        shift = total / weight
    if here is not None:
        shift = (here.surprise + _PRIOR_WEIGHT * shift) / (here.weight + _PRIOR_WEIGHT)
    return _bounded(confidence, shift)


def _bounded(confidence: float, shift: float) -> float:
    """Never certain, and a peer cannot teach that its 0.05 means 0.95."""
    chance, most = confidence + shift, _MOST if confidence >= 0.5 else 0.5
    return most if chance > most else chance if chance > _LEAST else _LEAST
