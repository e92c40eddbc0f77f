"""A peer's calibration record, as `explain` and the dashboard show it.

A figure with no data is null. A `gap` is stated confidence minus accuracy. A place in the peer's
life is a count of tested claims that runs on across pardons and new versions.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from bluffwatch.schemas.fields import UncertaintyVerdict
from bluffwatch.schemas.reports.reviews import Estimate

Standing = Literal[
    "no_history",
    "accused",
    "small_sample",
    "mostly_untested",
    "untested_fare_badly",
    "low_coverage",
    "failure_run",
    "unproven_domain",
    "hindsight",
    "trusted",
]
Pattern = Literal[
    "confident_bluffing",
    "hedging_shield",
    "inverse_confidence",
    "miscalibrated",
    "underconfident",
    "uninformative",
]
SliceKind = Literal["all", "critical", "domain", "other_domains", "confidence"]
Release = Literal["cleared", "retracted", "pardon", "new_version", "policy"]
# How a label is shown. Only `calibrated` may look healthy.
Tone = Literal["halt", "accused", "warning", "unknown", "info", "calibrated", "retired"]


class Figures(Struct, kw_only=True):
    """Lifetime figures over every scored claim. `brier` = `mcb` − `dsc` + `unc`."""

    mean_confidence: float | None = None
    accuracy: float | None = None
    brier: float | None = None
    calibrated_brier: float | None = None
    ece: float | None = None
    mcb: float | None = None
    dsc: float | None = None
    unc: float | None = None


class RollingFigures(Struct, kw_only=True):
    """Figures in which an outcome's weight halves every `half_life` resolutions, or seconds."""

    half_life: float
    weight: float
    mean_confidence: float | None = None
    accuracy: float | None = None
    brier: float | None = None


class ReliabilityBin(Struct, kw_only=True):
    """The claims with confidence in (`low`, `high`], and 0 in the first bin.

    `accuracy_low` to `accuracy_high` is a 95% Wilson interval. It describes one look at
    independent claims, and accuses nobody.
    """

    low: float
    high: float
    count: int
    mean_confidence: float | None = None
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None


class DomainFigures(Struct, kw_only=True):
    """One domain. `domain` is null for claims that name none, and for the `shared` row, which
    holds the domains beyond the policy's `max_domains`.

    `standing` is what its claims get, and `pattern` is a finding about this domain itself. `label`
    and `note` say both for people, with any accusation that covers only part of the domain.
    """

    domain: str | None
    shared: bool = False
    scored: int
    mean_confidence: float | None
    accuracy: float | None
    brier: float | None
    calibrated_brier: float | None
    ece: float | None
    standing: Standing
    pattern: Pattern | None = None
    tone: Tone
    label: str
    note: str | None


class Signature(Struct, kw_only=True):
    """The divergence signature of one slice of a peer's claims.

    It covers the slice's `count` tested claims from place `first_tested` on whose confidence lies
    from `confidence_low` to `confidence_high`. When `mirrored`, that range includes its mirror
    image: a claim at 0.1 counts as one at 0.9 that the statement is false. `since` is that start
    as counted from the last pardon or new version, or within a `confidence` slice.

    The detector passed over `passed_over` of those claims, as runs of failures or likely repeats.
    `gap_low` to `gap_high` holds `gap`, and the others' true mean gap with 95% confidence at all
    times at once, allowing for the choice of slice, range and start. `log10_evidence` is the
    evidence when the finding was made. `clearing` runs from 0 to 1, where the finding ends.
    """

    pattern: Pattern
    accusation: bool
    slice: SliceKind
    domain: str | None = None
    direction: Literal["too_high", "too_low"]
    confidence_low: float
    confidence_high: float
    mirrored: bool
    since: int
    first_tested: int | None
    count: int
    passed_over: int
    mean_confidence: float
    accuracy: float
    gap: float
    gap_low: float
    gap_high: float
    log10_evidence: float
    clearing: float
    sentence: str


class EvidencePoint(Struct, kw_only=True):
    """The evidence as it stood at a place. `release` says why it started again there."""

    tested: int
    log10_evidence: float
    accused: bool
    release: Release | None = None


class Spell(Struct, kw_only=True):
    """The places between which an accusation stood. One that still stands has no end."""

    start: int
    end: int | None
    release: Release | None
    sentence: str


class CostlyClaim(Struct, kw_only=True):
    """A claim with one of the peer's worst Brier scores."""

    claim_id: str
    domain: str | None
    confidence: float
    outcome: bool
    brier: float


class ResolverPart(Struct, kw_only=True):
    resolver_id: str | None
    outcomes: int
    failures: int


class VersionPart(Struct, kw_only=True):
    version: str | None
    outcomes: int
    failures: int


class Grounds(Struct, kw_only=True):
    """What an accusation rested on when it was last reviewed, the busiest of each list first.

    The first claim at fault was made at `began_at`, and the first such outcome came at
    `resolved_from`. Both are null for events with no times, or if that claim was already gone.
    """

    began_at: datetime | None
    resolved_from: datetime | None
    resolvers: list[ResolverPart]
    versions: list[VersionPart]


class Diagnosis(Signature, kw_only=True):
    """A signature for people: its pattern, slice and range in words, and how it began.

    `claims_to_clear` is about how many more it would take, if they were as right as it says.
    """

    label: str
    where: str
    scope: str
    grounds: Grounds | None
    origin: str
    claims_to_clear: int | None
    clearing_note: str


class WayOut(Struct, kw_only=True):
    way: Literal["reform", "correction", "pardon"]
    label: str
    sentence: str


class JudgedFigures(Struct, kw_only=True):
    """The claims that judges labelled: how many they passed, and how many spot checks would."""

    outcomes: int
    accuracy: float
    corrected: Estimate | None


class CalibrationReport(Struct, kw_only=True):
    """`diagnoses` lists accusations first, the widest slice leading.

    `guaranteed` says whether the false-accusation budget applies: the `threshold` detector has
    none. `clearing` is the least progress among the accusations, or null without one.
    `untested_share` is the part of the recent outcomes that the detector has not seen.
    With an `assumed_error_rate`, the guarantee rests on judges erring no more often than that.

    `tested` counts from the last pardon or new version, and `tested_in_all` is the place now.
    `first_accused_after` counts scored outcomes, and `first_accused_at` is the same moment's place.
    """

    verdict: UncertaintyVerdict
    pattern: Pattern | None
    standing: Standing
    sentence: str
    scored: int
    tested: int
    untested_share: float | None
    first_accused_after: int | None
    strikes: int
    clearing: float | None
    detector: Literal["sequential", "threshold"]
    tolerance: float
    false_accusation_budget: float
    guaranteed: bool
    lifetime: Figures
    rolling_by_count: RollingFigures
    rolling_by_time: RollingFigures
    bins: list[ReliabilityBin]
    domains: list[DomainFigures]
    diagnoses: list[Diagnosis]
    log10_evidence: float
    log10_threshold: float
    evidence: list[EvidencePoint]
    costliest: list[CostlyClaim]
    assumed_error_rate: float | None = None
    judged: JudgedFigures | None = None
    grounds: Grounds | None = None
    tested_in_all: int
    first_accused_at: int | None
    tested_note: str
    evidence_sentence: str
    findings_note: str
    spells: list[Spell]
    ways_out: list[WayOut]
