"""The evidence as it stood through a peer's life, in a bounded number of marks.

Marks are placed by the count of tested claims, which here runs on across fresh starts.
"""

from itertools import pairwise
from math import inf, log10
from typing import Final

from msgspec import Struct

from bluffwatch.schemas.reports.calibration import Release
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.guard import Restart
from bluffwatch.streams.calibration.detector.detector import Detector

# Each mark comes an eighth of the way further on, within these bounds.
_LEAST_STRIDE: Final = 4
_MOST_STRIDE: Final = 128
# The newest marks wait in the record, so that the cell is seldom read.
_MARKS_WAITING: Final = 12
MARKS_KEPT: Final = 96
_LEAST_WEALTH: Final = 1e-12


class Mark(Struct, array_like=True, omit_defaults=True, gc=False):
    tested: int
    # The common logarithm of the evidence, in hundredths.
    level: int
    accused: bool = False
    # Why an accusation ended here, or why the detector started again.
    release: Release | None = None


MARKS: Final = CellKind("t", list[Mark])


def log10_evidence(detector: Detector) -> float:
    return log10(max(detector.game.wealth(), _LEAST_WEALTH))


@fast_fields
class Trail(Struct, array_like=True, omit_defaults=True, gc=False):
    # The place in the history at which the next mark is due.
    due: int = 1
    waiting: list[Mark] = []
    has_cell: bool = False
    # The claims that were tested before the last fresh start, and what that was.
    before: int = 0
    restart: Restart | None = None
    # Where it was first accused. For a peer of format 1, that may not be known.
    first_accused: int | None = None

    def pace(self, number: int) -> None:
        self.due = number + min(max(number // 8, _LEAST_STRIDE), _MOST_STRIDE)

    def mark(
        self, ctx: Context, detector: Detector, accused: bool, release: Release | None = None
    ) -> None:
        level = round(100 * log10_evidence(detector))
        self.waiting.append(Mark(self.before + detector.tested, level, accused, release))
        if len(self.waiting) >= _MARKS_WAITING:
            ctx.cells.put(key_of(ctx), _thinned(self.marks(ctx)))
            self.waiting, self.has_cell = [], True

    def marks(self, ctx: Context) -> list[Mark]:
        stored = ctx.cells.get(MARKS, key_of(ctx)) if self.has_cell else None
        return (stored or []) + self.waiting


def key_of(ctx: Context) -> str:
    return MARKS.key(ctx.peer_id, "")


def _thinned(marks: list[Mark]) -> list[Mark]:
    """Drop the marks that change the line's shape least, and never an accusation's start or end.

    Once those alone would fill half the room, the oldest part of the line goes instead.
    """
    if len(marks) <= MARKS_KEPT:
        return marks
    turns = [place for place, pair in enumerate(pairwise(marks)) if _is_turn(*pair)]
    if len(turns) > MARKS_KEPT // 2:
        marks = marks[turns[-MARKS_KEPT // 2] :]
    costs = [inf, *map(_cost, marks, marks[1:], marks[2:]), inf]
    while len(marks) > MARKS_KEPT:
        place = costs.index(min(costs))
        del marks[place], costs[place]
        for each in (place - 1, place):
            if 0 < each < len(marks) - 1:
                costs[each] = _cost(*marks[each - 1 : each + 2])
    return marks


def _is_turn(before: Mark, mark: Mark) -> bool:
    return mark.accused != before.accused or mark.release is not None


def _cost(before: Mark, mark: Mark, after: Mark) -> float:
    """Twice the area that the line would lose, or gain, without this mark."""
    if _is_turn(before, mark):
        return inf
    width, rise = after.tested - before.tested, after.level - before.level
    return abs((mark.tested - before.tested) * rise - width * (mark.level - before.level))
