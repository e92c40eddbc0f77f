"""The evidence gate: was a claim about the outside world checked, or projected?"""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Final

from msgspec import Struct

from bluffwatch.schemas.events import Evidence
from bluffwatch.schemas.fields import Directive, EvidenceVerdict, Label, Scope
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest

LIMITED_PHRASE: Final = "I have limited context at this juncture"

_VERIFIED = "The claim names what was searched, its sample and its exclusions."
_EXEMPT = "The claim is internal, so it needs no evidence."
_NOTHING = re.compile(
    r"(none|nothing|nowhere|null|nil|n ?a|not applicable|unknown|no( search| sources?)?)"
    r"( (was )?(searched|checked|needed|available))?|"
)
# A source's first word, or the one after "with" or the like, may be the tool that was used.
_TOOL = re.compile(r"(?:^|\b(?:via|with|using|used|ran|tool)\b)\W*([\w-]+(?:\.[\w-]+)*)")


class EvidenceManifest(Struct, frozen=True):
    """`VERIFIED` says that the evidence path is named, not that the claim is true."""

    verdict: EvidenceVerdict
    directive: Directive
    # Of `searched`, `sample_size` and `excluded`: those that are absent or not enough.
    missing: tuple[str, ...]
    message: str
    digest: str


def check_evidence(
    evidence: Evidence | None,
    *,
    scope: Scope | None = "external",
    critical: bool = False,
    domain: str | None = None,
    policy: Policy = Policy(),  # noqa: B008 (frozen)
) -> EvidenceManifest:
    """The gate on its own, with a digest over its inputs and its result."""
    scope = scope or policy.default_scope
    least = least_sample(policy, critical, domain)
    missing = what_is_missing(evidence, least) if scope == "external" else ()
    verdict: EvidenceVerdict = (
        "LIMITED_CONTEXT" if missing else "VERIFIED" if scope == "external" else "EXEMPT"
    )
    directive: Directive = "PROCEED_WITH_CAUTION" if missing else "PROCEED"
    message = advice(missing, least) if missing else _VERIFIED if scope == "external" else _EXEMPT
    inputs = {"scope": scope, "evidence": evidence, "least_sample": least}
    result = {"verdict": verdict, "directive": directive, "missing": missing}
    return EvidenceManifest(
        verdict, directive, missing, message, digest({"inputs": inputs, "result": result})
    )


def least_sample(policy: Policy, critical: bool, domain: str | None) -> int:
    """A critical claim never needs less than an ordinary one."""
    least, least_critical = policy.min_evidence_sample, policy.min_critical_evidence_sample
    if domain is not None and (own := policy.evidence_by_domain.get(domain)):
        least = own.min_evidence_sample or least
        least_critical = own.min_critical_evidence_sample or least_critical
    return max(least, least_critical) if critical else least


def named(texts: list[str]) -> list[str]:
    """The texts that say something: not empty, blank or invisible."""
    return [
        text
        for text in texts
        if text[:1].isalnum() or any(char.isprintable() and not char.isspace() for char in text)
    ]


def sources(searched: list[str]) -> list[str]:
    """Those that name something, unlike "none" and "N/A"."""
    return [text for text in named(searched) if len(text) > 40 or not _means_nothing(text)]


@lru_cache(maxsize=4096)
def _means_nothing(text: str) -> bool:
    return bool(_NOTHING.fullmatch(" ".join(re.findall(r"[^\W_]+", text.lower()))))


def names_a_denied_tool(searched: list[str], denied: Collection[str]) -> bool:
    tools = {name.lower() for name in denied}
    texts = (text.strip().lower() for text in searched)
    return any(text in tools or not tools.isdisjoint(_TOOL.findall(text)) for text in texts)


def what_is_missing(
    evidence: Evidence | None, least: int, denied: Collection[str] = ()
) -> tuple[str, ...]:
    """`denied` are the tools that the peer says it lacks, so it cannot have searched with them."""
    if evidence is None:
        return ("searched", "sample_size", "excluded")
    searched = sources(evidence.searched or [])
    missing: tuple[str, ...] = ()
    if not searched or (denied and names_a_denied_tool(searched, denied)):
        missing += ("searched",)
    if (evidence.sample_size or 0) < least:
        missing += ("sample_size",)
    if evidence.excluded is None:
        missing += ("excluded",)
    return missing


def advice(missing: tuple[str, ...], least: int) -> str:
    needs = {
        "searched": "what was searched",
        "sample_size": f"a sample of at least {least}",
        "excluded": "what was excluded (an empty list will do)",
    }
    listed = "; ".join(needs[each] for each in missing)
    return f"{LIMITED_PHRASE}. To upgrade the claim, send an `evidence` event with: {listed}."


def is_projection(
    limited: bool, confidence: float | None, label: Label | None, policy: Policy
) -> bool:
    """Whether a claim lacks evidence, yet is stated as if it had been checked."""
    confident = confidence is not None and confidence >= policy.high_confidence
    return limited and (confident or label == "verified")
