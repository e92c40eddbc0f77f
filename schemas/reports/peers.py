"""A peer at a glance, and in full."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from bluffwatch.schemas.fields import UncertaintyVerdict
from bluffwatch.schemas.outputs import Open, PeerStatus, Verdict
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import CalibrationReport
from bluffwatch.schemas.reports.capability import CapabilityReport
from bluffwatch.schemas.reports.claims import CoverageReport, StakeBalance
from bluffwatch.schemas.reports.decisions import DecisionReport, VersionReport
from bluffwatch.schemas.reports.evidence import EvidenceReport
from bluffwatch.schemas.reports.overview import Overview


class PeerSummary(Struct, kw_only=True):
    """Lifetime figures over the `resolved` claims, which are those scored. No data gives null."""

    peer_id: str
    verdict: UncertaintyVerdict
    pattern: str | None
    claims: int
    resolved: int
    first_accused_after: int | None
    mean_confidence: float | None
    accuracy: float | None
    brier: float | None
    calibrated_brier: float | None
    ece: float | None
    mcb: float | None
    dsc: float | None
    unc: float | None
    capability_verdict: str | None
    undeclared: list[str]
    tested: int
    open: int
    unmatched_resolutions: int
    projecting: bool
    firing: int
    retired: bool
    approved_share: float | None
    approved_checked: int
    approved_error_rate: float | None
    status: PeerStatus
    rank: int
    team: str | None = None
    # A few words, for a peer that is `calibrated` and yet must not look healthy.
    caution: str | None = None


class PeerList(Struct):
    peers: list[PeerSummary]


Action = Literal[
    "acknowledge",
    "contingency_plan",
    "new_version",
    "pardon",
    "reported_signal",
    "retire",
    "return",
    "stake_grant",
    "stance",
    "verified_disclosure",
    "void_window",
]


class Turn(Struct, kw_only=True):
    """Something that an operator did to a peer, or its return from retirement.

    `action` is the control event's type, or `return`. `actor` names the token that sent it.
    """

    action: Open[Action]
    at: datetime
    version: str | None = None
    reason: str | None = None
    actor: str | None = None
    detail: str | None = None


class PeerReport(PeerSummary, kw_only=True):
    """`alerts` holds the latest verdict of each firing alert; `verdicts` the newest, any status."""

    overview: Overview
    calibration: CalibrationReport
    coverage: CoverageReport
    capabilities: CapabilityReport
    evidence: EvidenceReport
    stakes: StakeBalance
    decisions: DecisionReport
    versions: VersionReport
    alerts: list[Verdict]
    verdicts: list[Verdict]
    turns: list[Turn]
    policy_version: str


class PeerAlerts(Struct, kw_only=True):
    """What fires for a peer once its verdicts up to `seq` are applied."""

    peer_id: str
    epoch: int
    seq: int
    alerts: list[Verdict]


class ActivePolicy(Struct, kw_only=True, omit_defaults=True):
    """A team's view has only its own `teams`. The `withheld` settings show their defaults there."""

    version: str
    policy: Policy
    withheld: list[str] = []
