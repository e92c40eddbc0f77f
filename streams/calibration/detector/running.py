"""Running the detector over its history: one claim's turn, or all since a checkpoint."""

from collections.abc import Iterator
from typing import Final

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.confidence_bins import BIN_OF
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.calibration.detector.accusing import accuse
from bluffwatch.streams.calibration.detector.bets import (
    BET_BITS,
    CASE,
    CRITICAL,
    DOMAIN_SHIFT,
    EXEMPT,
    HINDSIGHT,
    JUDGE_SHIFT,
    OPEN,
    PASSED,
    REPEAT,
    VOID,
    Table,
    error_percent_in,
    mill_in,
    table_for,
    worst_table,
)
from bluffwatch.streams.calibration.detector.charge import Charge
from bluffwatch.streams.calibration.detector.clearing import follow_modesty, follow_up
from bluffwatch.streams.calibration.detector.detector import (
    CHANGED,
    CHARGES,
    PASSED_OVER,
    Detector,
    Game,
    bet,
)
from bluffwatch.streams.calibration.detector.history import LOOKBACK, PAGE_SIZE, History
from bluffwatch.streams.calibration.detector.interval import gap_interval
from bluffwatch.streams.calibration.detector.spacing import Spacing

# Trust takes this many tested claims for each one that is missing, beyond the first.
TESTS_PER_GAP: Final = 10


def step(detector: Detector, entry: int, policy: Policy) -> int:
    """Give a claim its turn. Any signal among `CHARGES` must then go to `press_charges`."""
    if entry & VOID:
        return _concede(detector, entry, policy) if entry & OPEN else 0
    if not entry >> JUDGE_SHIFT:
        table = table_for(policy.tolerance)
    elif policy.spot_check_rate:
        return _pass_over(detector.game, entry)
    else:
        percent = error_percent_in(entry)
        detector.error_percent = max(percent, detector.error_percent or 0)
        table = table_for(policy.tolerance, percent)
    if entry & HINDSIGHT:
        spacing = detector.hindsight_spacing = detector.hindsight_spacing or Spacing()
        if spacing.passes_over(entry & CASE):
            return _pass_over(detector.game, entry)
        return bet(detector, entry & BET_BITS, table, policy)

    if detector.spacing is None:
        detector.spacing = Spacing()
    spacing, game = detector.spacing, detector.game
    if entry & REPEAT:
        # It shares the luck of an earlier claim, and so its fate.
        if spacing.passing:
            return _pass_over(game, entry)
    else:
        is_mending = game.charges and spacing.is_on_a_streak(entry & CASE)
        if spacing.passes_over(entry & CASE) and not is_mending:
            _count_only(detector, entry, table)
            return _pass_over(game, entry)
    entry &= BET_BITS
    signals = bet(detector, entry, table, policy)
    if game.notes and not entry & REPEAT:
        lane = game.domains.get(entry >> DOMAIN_SHIFT)
        if lane and lane.modesty and follow_modesty(lane, lane.modesty, entry, table):
            game.notes -= 1
            signals |= CHANGED
    if game.charges and follow_up(detector, entry, table):
        signals |= CHANGED
        if not game.charges and signals == CHANGED:
            detector.game, spacing.streak = Game(), 0
    return signals


def _pass_over(game: Game, entry: int) -> int:
    if game.charges or game.notes:
        for charge in _findings_on(game, entry):
            charge.add_passed(entry)
    return PASSED_OVER


def _findings_on(game: Game, entry: int) -> Iterator[Charge]:
    """Those whose slices hold this claim."""
    in_bin = game.bins.get(BIN_OF[mill_in(entry)])
    found = [in_bin.charge if in_bin else None]
    if not entry & REPEAT:
        found += [game.charge, game.critical.charge if entry & CRITICAL else None]
        if lane := game.domains.get((entry & BET_BITS) >> DOMAIN_SHIFT):
            found += [lane.charge, lane.modesty]
    return filter(None, found)


def _count_only(detector: Detector, entry: int, table: Table) -> None:
    tenth, packed, mill = table.common[entry & CASE][7:]
    detector.tested += 1
    detector.classic_counts[tenth] += packed
    detector.classic_mills[tenth] += mill


def _concede(detector: Detector, entry: int, policy: Policy) -> int:
    """Every bet settles as if an open claim had gone against it, so none gains by the wait."""
    if policy.fair_sample:
        return 0
    if not entry & (EXEMPT | REPEAT):
        detector.conceded += 1
        if detector.tested < max(policy.min_sample_size, tests_owed(detector.conceded_early)):
            detector.conceded_early += 1
    tested = detector.tested
    table = worst_table(policy.tolerance, detector.error_percent or 0)
    signals = bet(detector, entry & BET_BITS, table, policy)
    detector.tested = tested
    return signals & CHANGED


def tests_owed(gaps: int) -> int:
    return TESTS_PER_GAP * (gaps - 1)


def take_turn(history: History, ctx: Context, detector: Detector, number: int, entry: int) -> int:
    """`step`, and a mark in the history on a claim that is passed over. Returns other signals."""
    signals = step(detector, entry, ctx.policy)
    if (signals == PASSED_OVER) != bool(entry & PASSED):
        history.page_of(ctx, number, to_change=True)[(number - 1) % PAGE_SIZE] = entry ^ PASSED
    return signals & ~PASSED_OVER


def press_charges(
    history: History, ctx: Context, detector: Detector, signals: int, number: int
) -> None:
    """Act on the signals of claim `number`."""
    start = max((last for _, last in history.starts if last < number), default=history.origin)
    after = max(start, number - LOOKBACK)
    entries = history.between(ctx, after, number)
    standing = [charge for _, charge in _findings(detector.game)]
    table = table_for(ctx.policy.tolerance, error_percent_in(entries[-1]))
    tested = [entry & BET_BITS for entry in entries if not entry & (VOID | PASSED)]
    accuse(detector, signals, tested, table)
    for bin_number, charge in _findings(detector.game):
        if not any(charge is each for each in standing):
            _date(charge, detector, bin_number, entries, after)
            for entry in entries[charge.began - after - 1 :]:
                is_passed = entry & PASSED and not entry & VOID
                if is_passed and any(charge is each for each in _findings_on(detector.game, entry)):
                    charge.add_passed(entry)


def _findings(game: Game) -> Iterator[tuple[int | None, Charge]]:
    for kind, number, charge in game.accusations():
        yield number if kind == "confidence" else None, charge
    yield from ((None, lane.modesty) for lane in game.domains.values() if lane.modesty)


def _date(
    charge: Charge, detector: Detector, bin_number: int | None, entries: list[int], after: int
) -> None:
    """Find a new charge's first claim. `accuse` did not see those that were passed over."""
    places = [
        (place, entry)
        for place, entry in enumerate(entries, after + 1)
        if not entry & VOID
        and (not entry & REPEAT if bin_number is None else BIN_OF[mill_in(entry)] == bin_number)
    ]
    total = detector.tested if bin_number is None else detector.game.bins[bin_number].count
    tested = [place for place, entry in places if not entry & PASSED]
    charge.began = tested[max(len(tested) - (total - charge.since + 1), 0)]
    later = sum(not entry & (VOID | REPEAT) for entry in entries[charge.began - after - 1 :])
    charge.first = max(detector.tested + 1 - max(later, 1), 1)
    if bin_number is None:
        charge.since = charge.first


def run_again(history: History, ctx: Context, number: int) -> Iterator[tuple[int, Detector]]:
    """Yield the detector at the checkpoint before claim `number`, and after each one since."""
    policy = ctx.policy
    checkpoint = history.checkpoint(ctx, number)
    detector = checkpoint.thaw()
    if is_more_lenient(policy, checkpoint.tolerance, checkpoint.budget):
        forfeit(detector, policy)
    # Last first. A checkpoint at a fresh start may have been saved on either side of it.
    starts = [each for each in reversed(history.starts) if each[1] >= checkpoint.after]
    entries = history.between(ctx, checkpoint.after, history.done)
    excused = 0
    for place, entry in enumerate([VOID, *entries], checkpoint.after):
        if place > excused:
            signals = take_turn(history, ctx, detector, place, entry)
            if signals & CHARGES:
                press_charges(history, ctx, detector, signals, place)
        while starts and starts[-1][0] <= place:
            detector, excused = Detector(strikes=detector.strikes), starts.pop()[1]
        yield place, detector


def is_more_lenient(policy: Policy, tolerance: float, budget: float) -> bool:
    """Whether what was proved under this δ and α might not hold under the policy."""
    return policy.tolerance > tolerance or policy.false_accusation_budget < budget


def forfeit(detector: Detector, policy: Policy) -> None:
    """Give up what was won under a harsher policy, and keep the charges that hold under this one.

    Only the drip is left to bet with. A charge is kept if its interval, at the policy's α, lies
    beyond the policy's δ.
    """
    game = detector.game

    def holds(charge: Charge | None, *, in_bin: bool = False) -> Charge | None:
        if charge is None:
            return None
        low, high = gap_interval(charge, in_bin=in_bin, miss=policy.false_accusation_budget)
        return charge if low > policy.tolerance or high < -policy.tolerance else None

    was_accused = game.charges > 0
    game.slight = game.clear = game.gross = game.inverse = 0.0
    game.up = game.down = game.away = 0.0
    game.charge = holds(game.charge)
    for lane in (game.critical, *game.domains.values()):
        lane.clear = lane.gross = lane.modest = 0.0
        lane.charge, lane.modesty = holds(lane.charge), holds(lane.modesty)
    for bin_lane in game.bins.values():
        bin_lane.clear = bin_lane.gross = 0.0
        bin_lane.charge = holds(bin_lane.charge, in_bin=True)
    game.recount()
    if was_accused and not game.charges:
        detector.strikes -= 1
