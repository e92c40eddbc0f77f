"""What format 1 did not keep, worked out from its history: the trail, and where faults began."""

from bluffwatch.streams.base.confidence_bins import BIN_OF
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.calibration.detector.bets import REPEAT, VOID, mill_in
from bluffwatch.streams.calibration.detector.detector import CHARGES, Detector
from bluffwatch.streams.calibration.detector.history import BLOCK, History
from bluffwatch.streams.calibration.detector.running import press_charges, step
from bluffwatch.streams.calibration.detector.trail import Trail


def retrace(trail: Trail, history: History, ctx: Context, now: Detector, accused: bool) -> None:
    """Mark each checkpoint. The last block, and any where a turn came, is gone through again."""
    trail.before = history.origin
    starts = [history.reach, *range((history.reach // BLOCK + 1) * BLOCK, history.done, BLOCK)]
    detectors = [history.checkpoint(ctx, after + 1).thaw() for after in starts]
    ends = zip([*starts[1:], history.done], [*detectors[1:], now], strict=True)
    for after, detector, (through, later) in zip(starts, detectors, ends, strict=True):
        trail.mark(ctx, detector, detector.game.charges > 0)
        turned = bool(detector.game.charges) != bool(later.game.charges)
        if later is now or turned or detector.strikes != later.strikes:
            _go_through(trail, history, ctx, detector, after, through)
    trail.mark(ctx, now, accused)
    trail.pace(history.done)


def _go_through(
    trail: Trail, history: History, ctx: Context, detector: Detector, after: int, through: int
) -> None:
    trail.pace(after)
    for number, entry in enumerate(history.between(ctx, after, through), after + 1):
        was_accused = detector.game.charges > 0
        detector.spacing = None  # Format 1 passed over nothing.
        if (signals := step(detector, entry, ctx.policy)) & CHARGES:
            press_charges(history, ctx, detector, signals, number)
        accused = detector.game.charges > 0
        if accused != was_accused or number >= trail.due:
            trail.mark(ctx, detector, accused, "cleared" if was_accused and not accused else None)
            trail.pace(number)
        if accused and not was_accused and detector.strikes == 1 and trail.first_accused is None:
            trail.first_accused = trail.before + detector.tested


def date_charges(history: History, ctx: Context, detector: Detector) -> None:
    """Find each charge's first claim. One from before the history's reach stays undated."""
    if not detector.game.charges:
        return
    entries = enumerate(history.between(ctx, history.reach, history.done), history.reach + 1)
    tested = [(place, entry) for place, entry in entries if not entry & VOID]
    firsts = [place for place, entry in tested if not entry & REPEAT]
    for kind, number, charge in detector.game.accusations():
        places, count = firsts, detector.tested - charge.since + 1
        if kind == "confidence":
            places = [place for place, entry in tested if BIN_OF[mill_in(entry)] == number]
            count = charge.count
        if count <= len(places):
            charge.began = places[-count]
            later = sum(place >= charge.began for place in firsts)
            charge.first = min(detector.tested + 1 - later, detector.tested)
