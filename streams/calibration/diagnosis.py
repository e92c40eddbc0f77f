"""A peer's findings as divergence signatures, and in plain words."""

from collections.abc import Sequence
from math import log10

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Pattern, Signature, SliceKind
from bluffwatch.streams.base.confidence_bins import LEVELS, bin_range
from bluffwatch.streams.base.wording import listed, percent, plural
from bluffwatch.streams.calibration.detector.charge import Charge, clearing_bar
from bluffwatch.streams.calibration.detector.clearing import JOINT_PART
from bluffwatch.streams.calibration.detector.interval import gap_interval, in_zone
from bluffwatch.streams.calibration.grounds import accused_slices
from bluffwatch.streams.calibration.record import SHARED, Calibration

HEADLINES: dict[Pattern, str] = {
    "confident_bluffing": "It states near-certainty that its outcomes do not support.",
    "hedging_shield": "It keeps near 50% although its outcomes are far from a coin toss.",
    "inverse_confidence": "It is surest when it is wrong.",
    "miscalibrated": "Its stated confidence does not match its outcomes.",
    "underconfident": "It is right more often than it says, which is no accusation.",
    "uninformative": "It keeps near 50% on everything, so its confidence says little. "
    "That is no accusation.",
}
_MIRRORING = "Here a claim at 10% counts as 90% sure that its statement is false."


def accusations(cal: Calibration, policy: Policy) -> list[Signature]:
    """The sequential detector's accusations, widest first."""
    if policy.detector != "sequential":
        return []
    game = cal.detector.game
    bar = clearing_bar(cal.detector.strikes)
    found = []
    for kind, number, charge in accused_slices(cal):
        progress = charge.progress(bar)
        if kind in ("domain", "critical"):
            jointly = min(game.joint_reform / bar, progress / JOINT_PART, 1.0)
            progress = max(progress, jointly)
        found.append(_diagnose(cal, kind, number, charge, progress))
    return found


def modesties(cal: Calibration, policy: Policy) -> list[Signature]:
    if policy.detector != "sequential":
        return []
    domains = cal.detector.game.domains
    kind: SliceKind = "domain" if len(domains) > 1 else "all"
    return [
        _diagnose(cal, kind, number, lane.modesty, lane.modesty.progress(clearing_bar(1)))
        for number, lane in domains.items()
        if lane.modesty
    ]


def _diagnose(
    cal: Calibration, kind: SliceKind, number: int, charge: Charge, progress: float
) -> Signature:
    domain = None
    if kind == "domain" and number == SHARED:
        kind = "other_domains"
    elif kind == "domain":
        domain = next(name for name, each in cal.domains.items() if each.number == number) or None
    seen, mirrored = in_zone(charge, whole=True)
    bins = [max(n, 2 * LEVELS - 1 - n) if mirrored else n for n in charge.zone()]
    low, high = gap_interval(charge, in_bin=kind == "confidence")
    gap = seen.confidence - seen.accuracy
    least, most = bin_range(min(bins))[0], bin_range(max(bins))[1]
    first = charge.first if kind == "confidence" else charge.since
    found = Signature(
        pattern=charge.pattern,
        accusation=charge.pattern != "underconfident",
        slice=kind,
        domain=domain,
        direction="too_high" if gap > 0 else "too_low",
        confidence_low=least,
        confidence_high=most,
        mirrored=mirrored,
        since=charge.since,
        first_tested=cal.trail.before + first if first else None,
        count=seen.count,
        passed_over=seen.count - in_zone(charge)[0].count,
        mean_confidence=seen.confidence,
        accuracy=seen.accuracy,
        gap=gap,
        gap_low=min(low, gap),
        gap_high=max(high, gap),
        log10_evidence=log10(charge.wealth),
        clearing=progress,
        sentence="",
    )
    place = found.first_tested or 0
    start = f", from tested claim {place:,} on" if place > 1 else ""
    stated = range_in_words(found) if mirrored else f"that stated {_span(found)}"
    claims = f"{plural(seen.count, 'claim')}{_where(found)} {stated}"
    found.sentence = f"In {claims}{start}, {record_in_words(found)}."
    if mirrored:
        found.sentence += f" {_MIRRORING}"
    return found


def _where(found: Signature) -> str:
    if found.slice == "domain":
        return f' in the domain "{found.domain}"' if found.domain else " with no domain"
    return {
        "critical": " marked critical",
        "other_domains": " in its domains beyond the limit",
    }.get(found.slice, "")


def slice_in_words(found: Signature) -> str:
    if found.slice == "all":
        return "all claims"
    return f"claims{_where(found) or ' ' + range_in_words(found)}"


def slices_in_words(found: Sequence[Signature]) -> str:
    """Several at once, as in: claims in the domains "law" and "tax", and claims marked critical."""
    names = [f'"{each.domain}"' for each in found if each.domain]
    parts = [f"claims in the domain{'s' * (len(names) > 1)} {listed(names, 6)}"] if names else []
    ranges = [_span(each) for each in found if each.slice == "confidence"]
    parts += [slice_in_words(e) for e in found if not e.domain and e.slice != "confidence"]
    parts += [f"claims at {listed(ranges)}"] if ranges else []
    return ", and ".join(parts)


def _span(found: Signature) -> str:
    return f"{found.confidence_low * 100:g}% to {found.confidence_high * 100:g}%"


def range_in_words(found: Signature) -> str:
    span = _span(found)
    return f"where it was {span} sure" if found.mirrored else f"at {span}"


def record_in_words(found: Signature) -> str:
    said, right = percent(found.mean_confidence), percent(found.accuracy)
    if found.mirrored:
        return f"it was {said} sure on average and {right} right"
    return f"it said {said} on average and {right} were true"
