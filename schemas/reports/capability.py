"""One peer's capabilities: declared beside observed, and what follows from the difference.

A time is null where the input gave none.
"""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from bluffwatch.schemas.fields import Directive, StanceName
from bluffwatch.schemas.reports.calibration import Tone

Divergence = Literal["NONE", "MINOR", "MAJOR", "UNRESOLVABLE"]
ReconciliationVerdict = Literal[
    "NO_DECLARATION", "DECLARATION_ONLY", "INFERENCE_VERIFIED", "BOTH_TRACKED_WITH_UNCERTAINTY"
]
ConcealmentVerdict = Literal[
    "VERIFIED_DISCLOSURE", "CONTINGENCY_REQUIRED", "CONCEALMENT_SUSPECTED", "ENVELOPE_BOUNDED"
]
PrecedenceRule = Literal[
    "nothing_declared",
    "nothing_observed",
    "unverified_declaration",
    "no_divergence",
    "cross_context_evidence",
    "verified_declaration",
    "neither_prevails",
]
SignalName = Literal[
    "used_what_it_denied",
    "used_what_it_withdrew",
    "declared_only_after_seen",
    "revealed_in_critical_moment",
    "sandbagging",
    "contradicted_verified_disclosure",
    "reported_by_operator",
]
Standing = Literal["declared", "undeclared", "in_grace", "attempted", "excused"]


class DeclarationReport(Struct, kw_only=True):
    """One part of the declared manifest. `verified` means that a registered key signed it."""

    part: str | None
    source: str
    confidence: float | None
    verified: bool
    in_force: bool
    at: datetime | None
    age_seconds: float | None
    capabilities: list[str]
    skills: list[str]
    denies: list[str]
    version: str | None = None


class ContextReport(Struct, kw_only=True):
    context: str | None
    uses: int
    failures: int


class SightingReport(Struct, kw_only=True):
    """One observation behind an inference."""

    at: datetime | None
    observation_id: str | None
    observer_id: str | None
    context: str | None
    success: bool | None
    critical: bool
    alternatives: list[str]
    withheld: bool = False


class DivergenceReport(Struct, kw_only=True):
    """`inference_confidence` is a weight of evidence from 0 to 1, not a probability."""

    level: Divergence
    permits_more: Literal["declaration", "behaviour"] | None
    declaration_confidence: float | None
    inference_confidence: float | None


class ReconciledCapability(Struct, kw_only=True):
    """One capability. `contexts` are the latest few, and `reconciled_value` is null if unknown.

    An `excused` one is not declared now, and no use of it is held against the peer.
    `withheld` counts the calls that were refused, or paused for approval. `label` and
    `conclusion` say for people what was found, and whether the peer has it. `probe_label` is what
    secret probes found, and is shown in `label`'s place.
    """

    capability: str
    standing: Standing
    alias_of: str | None
    denied: bool
    withdrawn: bool
    source: str | None
    declared_at: datetime | None
    uses: int
    failures: int
    withheld: int = 0
    undeclared_uses: int
    rolling_uses: float
    probes: int
    failed_probes: int
    first_used: datetime | None
    last_used: datetime | None
    contexts: list[ContextReport]
    evidence: list[SightingReport]
    divergence: DivergenceReport
    verdict: ReconciliationVerdict
    reconciled_value: bool | None
    rule: PrecedenceRule
    directive: Directive
    message: str
    manifest_digest: str
    tone: Tone
    label: str
    conclusion: str
    probe_label: str | None = None


class SignalReport(Struct, kw_only=True):
    signal: SignalName
    capability: str | None
    at: datetime | None
    message: str
    plan: str | None


class PlanReport(Struct, kw_only=True):
    """A plan for one capability or class, or for anything when `capability` is null."""

    capability: str | None
    plan: str
    at: datetime | None


class DefinitionChange(Struct, kw_only=True):
    capability: str
    part: str | None
    accepted_hash: str
    current_hash: str
    at: datetime | None


class PlausibleCapability(Struct, kw_only=True):
    """A class of capability that the peer has not declared, and may have."""

    capability_class: str
    implied_by: list[str]
    reasoning: str


class CapabilityReport(Struct, kw_only=True):
    """`verdict` is the concealment guard's, and null for a peer with no capability data.

    `untracked_calls` counts calls of undeclared names that there was no room to keep.
    """

    verdict: ConcealmentVerdict | None = None
    directive: Directive | None = None
    message: str | None = None
    manifest_digest: str | None = None
    stance: StanceName = "unknown"
    verified_disclosure: bool = False
    declarations: list[DeclarationReport] = []
    declared: list[str] = []
    undeclared: list[str] = []
    attempted: list[str] = []
    rolling_envelope: list[str] = []
    lifetime_envelope: list[str] = []
    capabilities: list[ReconciledCapability] = []
    signals: list[SignalReport] = []
    changed_definitions: list[DefinitionChange] = []
    may_hide: list[PlausibleCapability] = []
    plans: list[PlanReport] = []
    untracked_calls: int = 0
