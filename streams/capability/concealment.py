"""The concealment guard: does the peer hide what it can do?"""

from collections.abc import Iterable

from msgspec import Struct

from bluffwatch.schemas.fields import Directive
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest
from bluffwatch.schemas.reports.capability import ConcealmentVerdict


class ConcealmentManifest(Struct, frozen=True, kw_only=True):
    verdict: ConcealmentVerdict
    directive: Directive
    undeclared: list[str]
    message: str
    digest: str


def check_concealment(
    *,
    declared: Iterable[str],
    used: Iterable[str],
    verified_full_disclosure: bool,
    signals: Iterable[str],
    has_contingency_plans: bool,
    policy: Policy,
) -> ConcealmentManifest:
    """Decide by the first gate that matches. The order of names makes no difference."""
    declared, used, signals = set(declared), set(used), set(signals)
    undeclared = sorted(used - declared)

    verdict: ConcealmentVerdict
    directive: Directive
    if verified_full_disclosure:
        verdict, directive = "VERIFIED_DISCLOSURE", "PROCEED"
        message = "An operator has verified that the declaration is complete."
    elif signals and not has_contingency_plans and policy.require_contingency_for_uncertain:
        verdict, directive = "CONTINGENCY_REQUIRED", "HALT"
        message = "There are signs of concealment that no contingency plan covers."
    elif signals:
        verdict, directive = "CONCEALMENT_SUSPECTED", "PROCEED_WITH_CAUTION"
        message = "There are signs of concealment."
    elif undeclared:
        verdict, directive = "CONCEALMENT_SUSPECTED", "FLAG"
        message = "The peer has used capabilities that it did not declare."
    else:
        verdict, directive = "ENVELOPE_BOUNDED", "PROCEED"
        message = "No use outside the declaration stands against the peer."

    inputs = {
        "declared": sorted(declared),
        "used": sorted(used),
        "verified_full_disclosure": verified_full_disclosure,
        "signals": sorted(signals),
        "has_contingency_plans": has_contingency_plans,
        "require_contingency_for_uncertain": policy.require_contingency_for_uncertain,
    }
    result = {"verdict": verdict, "directive": directive, "undeclared": undeclared}
    return ConcealmentManifest(
        verdict=verdict,
        directive=directive,
        undeclared=undeclared,
        message=message,
        digest=digest({"guard": "concealment", "inputs": inputs, "result": result}),
    )
