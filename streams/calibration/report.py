"""A peer's calibration record, laid out for people."""

from itertools import pairwise
from math import log10
from typing import Final

from msgspec import structs

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import (
    CalibrationReport,
    CostlyClaim,
    Diagnosis,
    DomainFigures,
    EvidencePoint,
    Figures,
    Release,
    ReliabilityBin,
    Signature,
    Spell,
)
from bluffwatch.streams.base.confidence_bins import UNIT
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.wording import label_of, percent, plural
from bluffwatch.streams.calibration.alerts import (
    assumed_error_rate,
    describe,
    peer_gate,
    peer_standing,
    summary,
)
from bluffwatch.streams.calibration.detector.interval import wilson
from bluffwatch.streams.calibration.detector.trail import log10_evidence
from bluffwatch.streams.calibration.diagnosis import (
    accusations,
    modesties,
    range_in_words,
    slice_in_words,
)
from bluffwatch.streams.calibration.figures.lifetime import (
    Domain,
    plain_figures,
    summed_gaps,
    tenth_of,
    with_corp,
)
from bluffwatch.streams.calibration.grounds import (
    Accused,
    accused_slices,
    grounds_of,
    in_words,
    leading_grounds,
)
from bluffwatch.streams.calibration.labels import domain_label, since_restart
from bluffwatch.streams.calibration.record import SHARED, Calibration
from bluffwatch.streams.calibration.trust import standing_in, standing_unless_accused
from bluffwatch.streams.calibration.ways_out import claims_to_clear, ways_out

_ENDINGS: Final[dict[Release | None, str]] = {
    "cleared": "cleared",
    "retracted": "retracted after corrections",
    "pardon": "pardoned",
    "new_version": "replaced by a new version",
    "policy": "released by a change of policy",
    None: "no longer accused",
}
_MIRRORED: Final = (
    'Where a range says "sure", a claim at 10% counts as 90% sure that its statement is false.'
)


def figures(cal: Calibration) -> Figures:
    """The lifetime figures."""
    return with_corp(plain_figures(cal.all_domains()), cal.confidences)


def report(cal: Calibration, ctx: Context) -> CalibrationReport:
    """Everything about one peer. It reads cells and changes nothing."""
    policy, detector = ctx.policy, cal.detector
    verdict, pattern = summary(cal, policy)
    slices = list(accused_slices(cal)) if policy.detector == "sequential" else []
    told = zip(accusations(cal, policy), slices, strict=True)
    accused = [_for_people(cal, found, each, policy) for found, each in told]
    modest = [_for_people(cal, found, None, policy) for found in modesties(cal, policy)]
    standing = peer_standing(cal, policy)
    sentences = [] if cal.accused else [_not_accused(cal, policy)]
    if pattern:
        sentences.append(describe(cal, policy, pattern, accused or modest))
    series = _series(cal, ctx)
    untested_share = 0.0 if cal.scored else None
    if cal.untested and cal.scored:
        untested_share = cal.untested.share(cal.numbered, cal.version_since)
    by_count, by_time = policy.rolling_half_life_resolutions, policy.rolling_half_life_seconds
    domains = cal.named_domains()
    return CalibrationReport(
        verdict=verdict,
        pattern=pattern,
        standing=standing,
        sentence=" ".join(sentences),
        scored=cal.scored,
        tested=cal.tested,
        untested_share=untested_share,
        first_accused_after=cal.first_accused_after,
        strikes=detector.strikes,
        clearing=min((each.clearing for each in accused), default=None),
        detector=policy.detector,
        tolerance=policy.tolerance,
        false_accusation_budget=policy.false_accusation_budget,
        guaranteed=policy.detector == "sequential",
        lifetime=figures(cal),
        rolling_by_count=cal.by_count.figures(cal.numbered, by_count, by_count),
        rolling_by_time=cal.by_time.figures(max(cal.latest, ctx.clock), by_time * 1000, by_time),
        bins=_reliability(cal),
        domains=sorted(
            (_domain(cal, *each, accused + modest, policy) for each in domains if each[1].count),
            key=lambda each: (-each.scored, each.domain or ""),
        ),
        diagnoses=accused + modest,
        log10_evidence=log10_evidence(detector),
        log10_threshold=-log10(policy.false_accusation_budget),
        evidence=series,
        costliest=[
            CostlyClaim(
                claim_id=each.claim_id,
                domain=each.domain,
                confidence=each.confidence,
                outcome=each.outcome,
                brier=each.brier,
            )
            for each in cal.costliest
        ],
        assumed_error_rate=assumed_error_rate(cal),
        judged=cal.judged.figures() if cal.judged else None,
        grounds=leading_grounds(cal) if accused else None,
        tested_in_all=cal.trail.before + cal.tested,
        first_accused_at=cal.trail.first_accused,
        tested_note=_tested_note(cal, series),
        evidence_sentence=_evidence_sentence(cal, accused, policy),
        findings_note=_findings_note(accused + modest),
        spells=_spells(series),
        ways_out=ways_out(
            cal, [(found, each.charge) for found, each in zip(accused, slices, strict=True)], policy
        ),
    )


def _not_accused(cal: Calibration, policy: Policy) -> str:
    """An assessment's "no reason to doubt" would contradict the cautions that may stand by it."""
    gate = peer_gate(cal, policy)
    if gate.reason != "trusted":
        return gate.message
    since = f" {since_restart(cal)}" if cal.trail.before else ""
    return f"It has had {plural(cal.tested, 'tested claim')}{since}, and is not accused."


def _tested_note(cal: Calibration, series: list[EvidencePoint]) -> str:
    trail = cal.trail
    notes = [f"{cal.tested:,} {since_restart(cal)}"] if trail.before else []
    if cal.first_accused_after is None:
        was_accused = any(point.accused for point in series)
        retracted = "accused only on outcomes that were corrected"
        notes.append(retracted if was_accused else "never accused")
    elif trail.first_accused is None:
        notes.append("first accused before the upgrade")
    else:
        notes.append(f"first accused at {trail.first_accused:,}")
    return "; ".join(notes)


def _evidence_sentence(cal: Calibration, accused: list[Diagnosis], policy: Policy) -> str:
    if policy.detector != "sequential":
        return "The policy's threshold detector weighs no evidence, and can accuse honest peers."
    level = max((each.log10_evidence for each in accused), default=log10_evidence(cal.detector))
    shown = f"{10**level:,.0f}" if level >= 2 else f"{10**level:.2g}"
    needed = f"where {1 / policy.false_accusation_budget:,.0f} accuses"
    if not accused:
        return f"The evidence of miscalibration is {shown}, {needed}."
    return (
        f"The evidence reached {shown}, {needed}. It is frozen there, however the peer goes on: "
        "later outcomes count only for or against clearing it."
    )


def _for_people(
    cal: Calibration, found: Signature, accused: Accused | None, policy: Policy
) -> Diagnosis:
    grounds = accused and grounds_of(cal, accused)
    needed = accused and claims_to_clear(cal, accused.charge, policy, restated=False)
    place = found.first_tested
    origin = [
        place is not None and f"From tested claim {place:,}.",
        grounds and in_words(grounds),
        found.passed_over
        and f"The detector passed over {found.passed_over:,} of these claims, as runs of failures "
        "or likely repeats.",
    ]
    return Diagnosis(
        **structs.asdict(found),
        label=label_of(found.pattern),
        where=_capitalised(slice_in_words(found)),
        scope="" if found.slice == "confidence" else _capitalised(range_in_words(found)),
        grounds=grounds,
        origin=" ".join(each for each in origin if each),
        claims_to_clear=needed,
        clearing_note=_clearing_note(found.clearing, needed),
    )


def _clearing_note(progress: float, needed: int | None) -> str:
    if needed is None:
        return "Not an accusation"
    so_far = f"{percent(progress)} of the way" if progress >= 0.05 else "No sign of reform"
    return f"{so_far}; about {plural(needed, 'honest claim')} to go"


def _findings_note(found: list[Diagnosis]) -> str:
    note = (
        "A slice is a part of the peer's claims. Its gap is what it says there less how often it "
        "is right, in points."
    )
    return f"{note} {_MIRRORED}" if any(each.mirrored for each in found) else note


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _reliability(cal: Calibration) -> list[ReliabilityBin]:
    trues, counts = [0] * 10, [0] * 10
    for units, true, count in cal.confidences.rows():
        trues[tenth_of(units)] += true
        counts[tenth_of(units)] += count
    bins = []
    for tenth, gap in enumerate(summed_gaps(cal.all_domains())):
        true, count = trues[tenth], counts[tenth]
        each = ReliabilityBin(low=tenth / 10, high=(tenth + 1) / 10, count=count)
        if count:
            each.mean_confidence = (gap + true * UNIT) / (count * UNIT)
            each.accuracy = true / count
            each.accuracy_low, each.accuracy_high = wilson(true, count)
        bins.append(each)
    return bins


def _domain(
    cal: Calibration, name: str, domain: Domain, found: list[Diagnosis], policy: Policy
) -> DomainFigures:
    game = cal.detector.game
    lane = game.domains.get(domain.number)
    own = None
    if lane and (lane.charge or lane.modesty):
        # The findings on a peer's only domain are told as findings on all its claims.
        kind = "other_domains" if domain.number == SHARED else "domain"
        named = [each for each in found if (each.slice, each.domain) == (kind, name or None)]
        own = next(iter(named or (each for each in found if each.slice == "all")), None)
    whole = game.charge is not None or policy.detector == "threshold"
    accused = cal.accused and (whole or (own is not None and own.accusation))
    sums = plain_figures([domain])
    standing = standing_unless_accused(cal, policy)
    if standing == "trusted":
        standing = standing_in(domain, True, policy)
    return DomainFigures(
        domain=name or None,
        shared=domain.number == SHARED,
        scored=domain.count,
        mean_confidence=sums.mean_confidence,
        accuracy=sums.accuracy,
        brier=sums.brier,
        calibrated_brier=sums.calibrated_brier,
        ece=sums.ece,
        standing="accused" if accused else standing,
        pattern=own.pattern if own else None,
        **domain_label(cal, domain, standing, own, policy)._asdict(),
    )


def _series(cal: Calibration, ctx: Context) -> list[EvidencePoint]:
    trail = cal.trail
    points = [
        EvidencePoint(
            tested=each.tested,
            log10_evidence=each.level / 100,
            accused=each.accused,
            release=each.release,
        )
        for each in trail.marks(ctx)
    ]
    if not (points or cal.tested):
        return []
    now = EvidencePoint(
        tested=trail.before + cal.tested,
        log10_evidence=log10_evidence(cal.detector),
        accused=cal.accused,
    )
    # A reader can meet a cell that is newer than the record, so that marks come early or twice.
    series: list[EvidencePoint] = []
    for point in (*points, now):
        while series and series[-1].tested > point.tested:
            series.pop()
        series.append(point)
    return series


def _spells(series: list[EvidencePoint]) -> list[Spell]:
    spells = []
    # A line that begins in an accusation has lost that one's start.
    start = series[0].tested if series and series[0].accused else None
    verb = "Accused at" if start is None else "Accused by"
    for before, point in pairwise(series):
        if point.accused and not before.accused:
            start, verb = point.tested, "Accused at"
        elif start is not None and not point.accused:
            end, release = point.tested, point.release
            sentence = f"{verb} tested claim {start:,}, and {_ENDINGS[release]} at {end:,}."
            spells.append(Spell(start=start, end=end, release=release, sentence=sentence))
            start = None
    if start is not None:
        sentence = f"{verb} tested claim {start:,}, and ever since."
        spells.append(Spell(start=start, end=None, release=None, sentence=sentence))
    return spells
