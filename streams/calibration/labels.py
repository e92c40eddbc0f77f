"""Labels that fit their figures: each domain's, and the doubts about a peer that is not accused."""

from math import sqrt
from typing import Final, NamedTuple

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Diagnosis, Figures, Standing, Tone
from bluffwatch.streams.base.confidence_bins import LEVELS, MILLS, TRUE, bin_range
from bluffwatch.streams.base.wording import label_of, listed, percent, plural
from bluffwatch.streams.calibration.detector.charge import ClaimCounts, pooled
from bluffwatch.streams.calibration.detector.interval import wilson
from bluffwatch.streams.calibration.diagnosis import record_in_words
from bluffwatch.streams.calibration.figures.lifetime import Domain, plain_figures
from bluffwatch.streams.calibration.record import LEAST_IN_DOMAIN, SHARED, Calibration

_STANDINGS: Final[dict[Standing, str]] = {
    "no_history": "No outcomes yet",
    "small_sample": "Too few outcomes",
    "mostly_untested": "Mostly untested",
    "untested_fare_badly": "Untested claims fare badly",
    "low_coverage": "Too few claims checked",
    "failure_run": "A run of failures",
    "unproven_domain": "Unproven in this domain",
}
_RESTARTS: Final = {
    "pardon": "the pardon",
    "new_version": "the new version",
    None: "its fresh start",
}
_LEAST_TO_DOUBT: Final = 10
_NOT_ENOUGH: Final = "That is not yet enough to accuse it."


class Label(NamedTuple):
    tone: Tone
    label: str
    note: str | None = None


class Caution(NamedTuple):
    label: str
    sentence: str


def since_restart(cal: Calibration) -> str:
    return f"since {_RESTARTS[cal.trail.restart]}"


def name_of(name: str, domain: Domain) -> str:
    if domain.number == SHARED:
        return "its domains beyond the limit"
    return f'the domain "{name}"' if name else "its claims with no domain"


def domain_label(
    cal: Calibration,
    domain: Domain,
    standing: Standing,
    own: Diagnosis | None,
    policy: Policy,
) -> Label:
    """`standing` leaves accusations aside, and `own` is the finding that names this domain."""
    if own is not None and own.accusation:
        return Label("accused", own.label, f"Where it is at fault, {record_in_words(own)}.")
    excess = _excess(cal, plain_figures([domain]), domain.count, policy)
    if cal.accused and (discount := _discount(cal, domain, policy)):
        if discount.tone == "warning" and (own is not None or excess < 0):
            modest = "Here it is right more often than it says."
            return discount._replace(note=f"{modest} {discount.note}")
        return discount
    if _awaits_proof(cal, domain, policy):
        if not domain.owed:
            return Label("unknown", f"Untested {since_restart(cal)}", "It fell short before that.")
        state = "Untested" if domain.owed >= policy.min_sample_size else "Unproven"
        note = f"Trust here takes {plural(domain.owed, 'more tested claim')}."
        return Label("unknown", f"{state} {since_restart(cal)}", note)
    if excess > 0 and own is None:
        note = "Over its life here, by more than the tolerance."
        return Label("warning", "Not accused, but falls short", note)
    if standing != "trusted":
        return Label("unknown", _STANDINGS.get(standing) or label_of(standing))
    if own is not None:
        return Label("info", own.label, f"Where that shows, {record_in_words(own)}.")
    if domain.count < policy.min_sample_size:
        return Label("unknown", _STANDINGS["small_sample"])
    if excess < 0:
        return Label("info", "Right more often than it says")
    return Label("calibrated", "Calibrated")


def _discount(cal: Calibration, domain: Domain, policy: Policy) -> Label | None:
    """What a domain bears of the accusations that do not name it."""
    game = cal.detector.game
    if game.charge or policy.detector == "threshold":
        note = "The accusation covers all its claims, and does not single out this domain."
        return Label("warning", "Discounted with the rest", note)
    ranges, at_fault = [], False
    for number, lane in sorted(game.bins.items()):
        lesson = domain.lessons.get(number)
        if lane.charge and lesson and lesson.weight >= 1:
            ranges.append("{:.1%} to {:.1%}".format(*bin_range(number)).replace(".0%", "%"))
            too_high = (number >= LEVELS) != lane.charge.is_modest_in(number)
            shortfall = -lesson.surprise if too_high else lesson.surprise
            at_fault |= shortfall > policy.tolerance * lesson.weight
    claims = [f"claims at {listed(ranges)}"] if ranges else []
    claims += ["critical claims"] * (game.critical.charge is not None)
    if not claims:
        return None
    note = f"Its {', and its '.join(claims)} are discounted here"
    if at_fault:
        return Label("accused", "Accused in part", f"{note}, and they share the fault.")
    return Label("warning", "Discounted in part", f"{note}, as in every domain.")


def _awaits_proof(cal: Calibration, domain: Domain, policy: Policy) -> bool:
    """Whether a fresh start took away the trust that the domain had, or could have earned."""
    if domain.since > cal.version_since or domain.count < LEAST_IN_DOMAIN:
        return False
    if domain.owed:
        return True
    # A domain that was never accused owes nothing, nor does one that was pardoned in format 1.
    is_untested = (
        cal.release == cal.trail.restart and domain.number not in cal.detector.game.domains
    )
    return is_untested and _excess(cal, plain_figures([domain]), domain.count, policy) > 0


def _excess(cal: Calibration, figures: Figures, count: int, policy: Policy) -> int:
    """1 if claims are surer than one look at their outcomes allows, -1 if less sure, else 0."""
    said, accuracy = figures.mean_confidence, figures.accuracy
    if said is None or accuracy is None or count < _LEAST_TO_DOUBT:
        return 0
    if said < 0.5:
        said, accuracy = 1 - said, 1 - accuracy
    allowed = policy.tolerance + (cal.judged.error if cal.judged else 0.0)
    low, high = wilson(accuracy * count, count)
    if high < said - allowed:
        return 1
    return -1 if low > said + allowed else 0


def falling_short(cal: Calibration, policy: Policy) -> list[tuple[str, Domain]]:
    """Domains that look bad, with their names in words. After a strike, that may be old news."""
    if cal.accused or cal.detector.strikes or cal.version_since or len(cal.domains) < 2:
        return []
    return [
        (name_of(name, domain), domain)
        for name, domain in cal.named_domains()
        if domain.count and _excess(cal, plain_figures([domain]), domain.count, policy) > 0
    ]


def cautions(cal: Calibration, policy: Policy) -> list[Caution]:
    """Reasons for care that accuse nobody. They have no guarantee, and change no assessment."""
    found = []
    if not cal.accused and (doubt := _doubt(cal, policy)):
        found.append(Caution("Falls short of what it says", doubt))
    elif names := [name for name, _ in falling_short(cal, policy)]:
        sentence = f"Its outcomes fall short of what it says in {listed(names)}. {_NOT_ENOUGH}"
        found.append(Caution("Falls short in a domain", sentence))
    unproven = (each for each in cal.named_domains() if _awaits_proof(cal, each[1], policy))
    if names := [name_of(*each) for each in unproven]:
        sentence = f"It has yet to earn trust {since_restart(cal)} in {listed(names)}."
        found.append(Caution(f"Unproven {since_restart(cal)}", sentence))
    return found


def _doubt(cal: Calibration, policy: Policy) -> str | None:
    detector = cal.detector
    # These counts run on through an accusation that has since been cleared.
    if not detector.strikes or cal.release != "cleared":
        tenths = zip(detector.classic_counts, detector.classic_mills, strict=True)
        counts = [ClaimCounts(packed % TRUE, mills, packed // TRUE) for packed, mills in tenths]
        seen = pooled(t if 2 * t.mills >= MILLS * t.count else t.mirrored() for t in counts)
        if seen.count:
            figures = Figures(mean_confidence=seen.confidence, accuracy=seen.accuracy)
            if _excess(cal, figures, seen.count, policy) > 0:
                return (
                    f"In {plural(seen.count, 'tested claim')} it was {percent(seen.confidence)} "
                    f"sure on average and {percent(seen.accuracy)} right. {_NOT_ENOUGH}"
                )
    needed = 1 / policy.false_accusation_budget
    if policy.detector == "sequential" and (wealth := detector.game.wealth()) >= sqrt(needed):
        return f"The evidence against it has risen to {wealth:,.0f}, where {needed:,.0f} accuses."
    return None
