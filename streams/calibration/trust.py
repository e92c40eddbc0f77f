"""What a peer's record says about its next claim. Nothing here changes the record."""

from typing import Final

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Standing
from bluffwatch.streams.calibration.charge import Charge
from bluffwatch.streams.calibration.grid import BIN_OF, repeat_bin
from bluffwatch.streams.calibration.learner import Lesson, estimate
from bluffwatch.streams.calibration.state import NO_DOMAIN, Calibration

# A charge with fewer claims than this knows something that the slower lessons do not yet.
_RECENT_CHARGE: Final = 400


def believe(cal: Calibration, confidence: float, domain: str | None, policy: Policy) -> float:
    """The claim's `calibrated_confidence`."""
    number = BIN_OF[int(confidence * 1000.0 + 0.5)]
    record = cal.domains.get(domain or NO_DOMAIN) or cal.domain_of(domain, policy)
    here = record.lessons.get(number) if record else None
    tested = cal.detector.tested
    chance = estimate(confidence, tested, cal.lessons.get(number), here)
    if cal.accused:
        charge = charge_on(cal, number, domain, False, policy)
        if charge and charge.count < _RECENT_CHARGE and (seen := charge.bins.get(number)):
            lately = Lesson(seen.count, seen.true - seen.mills / 1000)
            other = estimate(confidence, tested, None, lately)
            if abs(other - 0.5) < abs(chance - 0.5):
                return other
    return chance


def charge_on(
    cal: Calibration, bin_number: int | None, domain: str | None, critical: bool, policy: Policy
) -> Charge | None:
    """The narrowest accusation that covers such a claim."""
    spell = cal.detector.spell
    record = cal.domains.get(domain or NO_DOMAIN) or cal.domain_of(domain, policy)
    if record and (lane := spell.domains.get(record.number)) and lane.charge:
        return lane.charge
    if critical and spell.critical.charge:
        return spell.critical.charge
    if bin_number is not None and (in_bin := spell.bins.get(bin_number)) and in_bin.charge:
        return in_bin.charge
    return spell.charge


def standing(
    cal: Calibration, confidence: float | None, domain: str | None, critical: bool, policy: Policy
) -> Standing:
    """The peer's standing for one claim. An accusation counts only where it was made."""
    if cal.accused and (
        cal.detector.spell.charge
        or policy.detector == "threshold"
        or charge_on(
            cal, None if confidence is None else repeat_bin(confidence), domain, critical, policy
        )
    ):
        return "accused"
    if cal.untested is None and cal.detector.tested >= policy.min_sample_size:
        return "trusted"
    return standing_unless_accused(cal, policy)


def standing_unless_accused(cal: Calibration, policy: Policy) -> Standing:
    if not cal.scored:
        return "no_history"
    if cal.detector.tested < policy.min_sample_size:
        return "small_sample"
    if cal.untested is not None:
        if cal.untested.are_most(cal.numbered, cal.version_since):
            return "mostly_untested"
        if cal.untested.fare_badly(cal.numbered, policy.tolerance):
            return "untested_fare_badly"
    return "trusted"
