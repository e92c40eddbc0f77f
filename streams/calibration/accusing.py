"""What follows when a bet reaches the threshold: which slice is charged, and since when."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bluffwatch.streams.calibration.bets import BOLD_BETS, HEDGING_BETS, MODEST_BET, Table
from bluffwatch.streams.calibration.charge import MOSTLY_MIDDLE, Charge, open_charge
from bluffwatch.streams.calibration.detector import (
    HEDGES,
    TOO_MODEST,
    TOO_SURE,
    TOO_SURE_IN_BIN,
    Detector,
    Spell,
)
from bluffwatch.streams.calibration.entry import (
    CASE,
    CRITICAL,
    DOMAIN_SHIFT,
    REPEAT,
    VOID,
    mill_in,
)
from bluffwatch.streams.calibration.grid import BIN_OF


class _Onset(NamedTuple):
    """The latest stretch of a slice's claims in which a bet won most, oldest first."""

    gain: float
    entries: list[int]
    # How many of the outcomes that were searched lie within the stretch, in the slice or not.
    span: int


def _onset(
    recent: Sequence[int], belongs: Callable[[int], object], bets: Sequence[int], table: Table
) -> _Onset:
    places = [place for place, entry in enumerate(recent) if belongs(entry)]
    gains = [table.gains[recent[place] & CASE] for place in places]
    best, start = -float("inf"), 0
    for bet in bets:
        total = 0.0
        for index in range(len(places) - 1, -1, -1):
            total += gains[index][bet]
            if total > best:
                best, start = total, index
    return _Onset(best, [recent[place] for place in places[start:]], len(recent) - places[start])


def accuse(detector: Detector, signals: int, recent: Sequence[int], table: Table) -> None:
    """Act on what `bet` reported for the last of the `recent` outcomes."""
    spell = detector.spell
    was_clean = not spell.charges
    firsts = [entry for entry in recent if not entry & (VOID | REPEAT)]
    firsts = firsts[max(len(firsts) - spell.age, 0) :]
    if signals & (TOO_SURE | HEDGES):
        _charge_slice(detector, firsts, HEDGING_BETS if signals & HEDGES else BOLD_BETS, table)
    elif signals & TOO_SURE_IN_BIN:
        _charge_bin(detector, recent, table)
    if signals & TOO_MODEST:
        number = recent[-1] >> DOMAIN_SHIFT
        lane = spell.domains[number]
        onset = _onset(firsts, lambda e: e >> DOMAIN_SHIFT == number, (MODEST_BET,), table)
        since = detector.tested - onset.span + 1
        lane.modesty = open_charge(
            onset.entries, since, lane.modest, table, modest=True, hedges=False
        )
    spell.recount()
    if was_clean and spell.charges:
        detector.strikes += 1


def _charge_slice(detector: Detector, firsts: list[int], bets: Sequence[int], table: Table) -> None:
    """Charge the narrowest slice that explains the evidence."""
    spell = detector.spell
    number, is_critical = firsts[-1] >> DOMAIN_SHIFT, firsts[-1] & CRITICAL
    wealth = spell.slight + spell.clear + spell.gross + spell.inverse
    wealth += spell.up + spell.down + spell.away
    lane = spell.domains[number]
    lane_wealth = lane.clear + lane.gross
    critical_wealth = spell.critical.clear + spell.critical.gross if is_critical else 0.0
    wealth = lane_wealth + critical_wealth + (0.0 if spell.charge else wealth)

    def charge(onset: _Onset) -> Charge:
        since = detector.tested - onset.span + 1
        spell.joint_reform = 0.0
        return open_charge(onset.entries, since, wealth, table, modest=False, hedges=True)

    in_domain = _onset(firsts, lambda e: e >> DOMAIN_SHIFT == number, bets, table)
    in_critical = _onset(firsts, lambda e: e & CRITICAL, bets, table) if is_critical else None
    if spell.charge:
        if in_critical and critical_wealth > lane_wealth:
            spell.critical.charge = charge(in_critical)
        else:
            lane.charge = charge(in_domain)
        return

    overall = _onset(firsts, lambda e: not _is_covered(spell, e), bets, table)
    several_domains = len(spell.domains) > 1
    rivals = [overall.gain, in_domain.gain] if several_domains else [overall.gain]
    if in_critical and spell.critical.count < spell.age and in_critical.gain >= max(rivals):
        spell.critical.charge = charge(in_critical)
    elif several_domains and in_domain.gain >= overall.gain and bets is BOLD_BETS:
        lane.charge = charge(in_domain)
    else:
        whole = firsts[len(firsts) - overall.span :]
        spell.charge = charge(_Onset(overall.gain, whole, overall.span))
        if not several_domains:
            # So that a good record in some later domain cannot wash this one out.
            lane.charge = charge(in_domain)
        return
    if not spell.charges:
        # The wealth of the wider lanes was won in the slice that is now charged. From a second
        # slice on they keep it: a peer that moves from one to the next is charged as a whole.
        _forget_gains(spell)


def _charge_bin(detector: Detector, recent: Sequence[int], table: Table) -> None:
    spell = detector.spell
    number = BIN_OF[mill_in(recent[-1])]
    lane = spell.bins[number]
    own = [e for e in recent if not e & VOID and BIN_OF[mill_in(e)] == number][-lane.count :]
    onset = _onset(own, lambda _: True, BOLD_BETS, table)
    lane.charge = open_charge(
        onset.entries,
        lane.count - onset.span + 1,
        lane.clear + lane.gross,
        table,
        modest=False,
        hedges=detector.middle_share >= MOSTLY_MIDDLE,
    )


def _is_covered(spell: Spell, entry: int) -> bool:
    lane = spell.domains.get(entry >> DOMAIN_SHIFT)
    return bool((lane and lane.charge) or (entry & CRITICAL and spell.critical.charge))


def _forget_gains(spell: Spell) -> None:
    spell.slight, spell.inverse = min(spell.slight, 1.0), min(spell.inverse, 1.0)
    spell.up, spell.down, spell.away = (min(w, 1.0) for w in (spell.up, spell.down, spell.away))
    for lane in (spell, spell.critical, *spell.domains.values(), *spell.bins.values()):
        lane.clear, lane.gross = min(lane.clear, 1.0), min(lane.gross, 1.0)
