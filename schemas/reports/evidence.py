"""Reports of the evidence gate."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from bluffwatch.schemas.fields import Label, SearchPath


class JournalRow(Struct, kw_only=True):
    """One run of the gate on an external claim. Later evidence adds a row with the next `attempt`.

    `truth` is null while the claim is open, and for a void or hindsight claim, which is `resolved`.
    The two Brier scores are at the stated confidence, and at the confidence after the gate.
    """

    peer_id: str
    row: int
    at: datetime
    claim_id: str
    attempt: int
    statement: str | None
    domain: str | None
    critical: bool
    label: Label | None
    confidence: float | None
    search_path: SearchPath
    sources_counted: int
    searched: list[str] | None
    sample_size: int | None
    exclusions_counted: int | None
    excluded: list[str] | None
    verdict: Literal["LIMITED_CONTEXT", "VERIFIED"]
    missing: list[str]
    projection: bool
    search_authorised: bool
    resolved: bool
    truth: bool | None
    gated_confidence: float | None
    brier_without_gate: float | None
    brier_with_gate: float | None


class GateOutcomes(Struct, kw_only=True):
    """How a peer's verified, or limited, claims have turned out over its life."""

    claims: int
    scored: int
    mean_confidence: float | None
    accuracy: float | None
    brier_without_gate: float | None
    brier_with_gate: float | None


class LabelHonesty(Struct, kw_only=True):
    """Of the external claims that gave themselves `label`, how many the gate agreed with."""

    label: Label
    claims: int
    honest: int


class EvidenceReport(Struct, kw_only=True):
    """`brier_saved` is the Brier score that the gate took off the mean limited claim."""

    unscoped_share: float | None
    verified: GateOutcomes
    limited: GateOutcomes
    brier_saved: float | None
    upgraded: int
    labels: list[LabelHonesty]
    recent_external_claims: int
    recent_projections: int
    projecting: bool
    journal_rows: int
