"""How an accusation can end, and about how long each way takes."""

from math import floor, log10
from typing import Final

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Diagnosis, WayOut
from bluffwatch.streams.base.confidence_bins import mill_of
from bluffwatch.streams.base.times import to_millis
from bluffwatch.streams.base.wording import percent, plural
from bluffwatch.streams.calibration.detector.bets import table_for
from bluffwatch.streams.calibration.detector.charge import Charge, clearing_bar, leaning
from bluffwatch.streams.calibration.record import Calibration

_TIME_UNITS: Final = (("year", 31_536_000), ("day", 86_400), ("hour", 3600), ("minute", 60))
# A shorter burst of claims says nothing about the peer's pace.
_LEAST_SECONDS: Final = 60


def claims_to_clear(cal: Calibration, charge: Charge, policy: Policy, *, restated: bool) -> int:
    """About how many honest claims in the slice would clear it.

    They keep the confidence that is at fault and bear it out, or are `restated` at its accuracy.
    """
    table = table_for(policy.tolerance, cal.detector.error_percent or 0)
    zone, drift = charge.zone(), 0.0
    pooled = leaning(zone)
    accuracy = leaning(charge.whole_zone()).accuracy
    for number, counts in zone.items():
        mill = mill_of(accuracy if restated else counts.confidence)
        reform = table.no_longer_modest if charge.is_modest_in(number) else table.no_longer_bold
        drift += reform[2 * mill][1] * counts.count / pooled.count
    bar = clearing_bar(cal.detector.strikes)
    return _roughly((1 - charge.progress(bar)) * bar / drift)


def _roughly(value: float) -> int:
    value = max(value, 1.0)
    return round(round(value, 1 - floor(log10(value))))


def ways_out(
    cal: Calibration, accused: list[tuple[Diagnosis, Charge]], policy: Policy
) -> list[WayOut]:
    if not cal.accused:
        return []
    afresh = plural(policy.min_sample_size, "tested claim")
    return [
        WayOut(
            way="reform", label="Later outcomes clear it", sentence=_reform(cal, accused, policy)
        ),
        WayOut(
            way="correction",
            label="The outcomes are corrected",
            sentence="If a resolver was wrong, correct its outcomes or void their window. Within "
            "about two minutes the accusation is weighed again, and retracted if it no longer "
            "holds. That leaves no strike.",
        ),
        WayOut(
            way="pardon",
            label="An operator pardons it",
            sentence=f"A pardon or a new version ends it at once. Trust then takes {afresh}, and "
            "the strike stays, so a later accusation is slower to clear.",
        ),
    ]


def _reform(cal: Calibration, accused: list[tuple[Diagnosis, Charge]], policy: Policy) -> str:
    if not accused:
        limit = policy.max_acceptable_calibration_error
        return f"It ends when the mean gap over the bins falls to {limit:g}."
    slowest, charge = max(accused, key=lambda each: each[0].claims_to_clear or 0)
    assert slowest.claims_to_clear is not None
    borne_out = _span(cal, slowest, charge, slowest.claims_to_clear)
    restated = _span(cal, slowest, charge, claims_to_clear(cal, charge, policy, restated=True))
    sentence = (
        f"If it becomes as right as it says, that takes about {borne_out}. If it instead "
        f"states the {percent(slowest.accuracy)} that its record bears out, about {restated}."
    )
    if len(accused) > 1:
        sentence += (
            f" That is for the slowest slice, {slowest.where[0].lower()}{slowest.where[1:]}."
            " Slices that mend together clear sooner."
        )
    return sentence


def _span(cal: Calibration, found: Diagnosis, charge: Charge, claims: int) -> str:
    """A number of claims, and the time that the slice has been taking for as many."""
    text = plural(claims, "more tested claim")
    if found.grounds is None or found.grounds.resolved_from is None:
        return text
    elapsed = (cal.latest - to_millis(found.grounds.resolved_from)) / 1000
    if elapsed < _LEAST_SECONDS:
        return text
    passed = sum(each.count for each in (charge.passed or {}).values())
    seconds = elapsed * claims / (charge.count + passed)
    unit, size = next((each for each in _TIME_UNITS if seconds >= 2 * each[1]), _TIME_UNITS[-1])
    return f"{text} ({plural(_roughly(seconds / size), unit)} at its pace)"
