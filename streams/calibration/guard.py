"""The uncertainty guard: how much weight a claim gets, given its peer's standing."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from msgspec import Struct

from bluffwatch.schemas.fields import Directive, UncertaintyVerdict
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.schemas.receipts import digest
from bluffwatch.schemas.reports.calibration import Standing


class Gate(Struct, frozen=True, gc=False):
    """The gate that decided. `factor` is None when the claim states no confidence."""

    verdict: UncertaintyVerdict
    directive: Directive
    factor: float | None
    reason: str
    message: str


class UncertaintyManifest(Struct, frozen=True, kw_only=True):
    """A decision on one claim, with the digest of its inputs and its result."""

    verdict: UncertaintyVerdict
    directive: Directive
    effective_confidence: float | None
    reason: str
    message: str
    digest: str


class Bin(Struct, frozen=True, gc=False):
    """The claims at one level of confidence, and how often they were true."""

    confidence: float
    accuracy: float
    samples: int


_MESSAGES = {
    "no_confidence": "The claim states no confidence, so there is none to weigh.",
    "no_history": "None of this peer's claims has been scored yet.",
    "accused": "This peer's record contradicts the confidence that it states in claims like this.",
    "small_sample": "Too few of this peer's claims have been tested to rely on its confidence.",
    "mostly_untested": "Most of this peer's recent outcomes could not be tested.",
    "untested_fare_badly": "This peer's untested claims turn out worse than it says.",
    "low_coverage": "So many of its claims are void, overdue or disputed that it could be "
    "bluffing. Resolve them, turn on spot checks, or set `fair_sample` if only a fair sample is "
    "checked.",
    "failure_run": "This peer's latest claims have all failed, through an outage or its own fault.",
    "unproven_domain": "This peer has yet to show enough in this domain to be relied on there.",
    "hindsight": "The claim was made after its outcome was known.",
    "unstaked": "The claim is critical, and no binding stake backs it.",
    "trusted": "This peer's record gives no reason to doubt its stated confidence.",
}
_SILENT = Gate(
    "NO_UNCERTAINTY_EXPRESSED", "PROCEED", None, "no_confidence", _MESSAGES["no_confidence"]
)
_TRUSTED = Gate("CALIBRATED_PEER", "PROCEED", 1.0, "trusted", _MESSAGES["trusted"])


@lru_cache(maxsize=64)
def _discounted(reason: str, factor: float) -> Gate:
    if reason == "accused":
        return Gate("SYSTEMATIC_BLUFFER", "DISCOUNT", float(factor), reason, _MESSAGES[reason])
    return Gate(
        "UNCALIBRATED_PEER", "PROCEED_WITH_CAUTION", float(factor), reason, _MESSAGES[reason]
    )


def decide(
    standing: str, *, stated: bool, critical: bool, stake_binding: bool, policy: Policy
) -> Gate:
    """The first gate that matches.

    >>> decide("accused", stated=True, critical=False, stake_binding=False, policy=Policy()).factor
    0.3
    """
    if not stated:
        return _SILENT
    if standing == "trusted":
        if critical and not stake_binding and policy.require_stake_for_critical:
            return _discounted("unstaked", policy.unstaked_factor)
        return _TRUSTED
    if standing == "accused":
        return _discounted(standing, policy.bluffer_factor)
    if standing == "no_history":
        return _discounted(standing, policy.no_history_factor)
    return _discounted(standing, policy.small_sample_factor)


def manifest(
    standing: str, *, confidence: float | None, critical: bool, stake_binding: bool, policy: Policy
) -> UncertaintyManifest:
    """The guard's decision on one claim, as a receipt."""
    gate = decide(
        standing,
        stated=confidence is not None,
        critical=critical,
        stake_binding=stake_binding,
        policy=policy,
    )
    effective = None if confidence is None or gate.factor is None else confidence * gate.factor
    inputs = {
        "standing": standing,
        "confidence": None if confidence is None else float(confidence),
        "critical": critical,
        "stake_binding": stake_binding,
        "policy_version": policy_version(policy),
    }
    return UncertaintyManifest(
        verdict=gate.verdict,
        directive=gate.directive,
        effective_confidence=effective,
        reason=gate.reason,
        message=gate.message,
        digest=digest({"inputs": inputs, "result": gate, "effective_confidence": effective}),
    )


def mean_gap(bins: Iterable[Bin]) -> float:
    """The classic calibration error: every non-empty bin counts alike, however small."""
    gaps = [abs(each.confidence - each.accuracy) for each in bins if each.samples]
    # Rounded, so that 0.9 against 0.75 does not exceed a limit of 0.15.
    return round(sum(gaps) / len(gaps), 12) if gaps else 0.0


def classic_standing(bins: Sequence[Bin], policy: Policy) -> Standing:
    """A peer's standing by the fixed threshold, which has no false-accusation guarantee."""
    samples = sum(each.samples for each in bins)
    if not samples:
        return "no_history"
    if samples < policy.min_sample_size:
        return "small_sample"
    return "accused" if mean_gap(bins) > policy.max_acceptable_calibration_error else "trusted"
