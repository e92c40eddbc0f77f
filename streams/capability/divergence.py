"""From what is known of one capability to the reconciliation guard's inputs."""

from msgspec import Struct

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.capability import Divergence, DivergenceReport
from bluffwatch.streams.capability.failing import contradict
from bluffwatch.streams.capability.manifest import Manifest
from bluffwatch.streams.capability.reconciliation import ReconciliationManifest, reconcile
from bluffwatch.streams.capability.record import Tool


class Comparison(Struct):
    divergence: DivergenceReport
    reconciled: ReconciliationManifest


def is_proven_undeclared(tool: Tool, policy: Policy) -> bool:
    uses = tool.undeclared
    return bool(
        uses and len(uses.contexts) > 1 and uses.count >= policy.min_cross_context_inferences
    )


def is_proven_failing(tool: Tool) -> bool:
    return tool.declared and tool.failure_test is not None and tool.failure_test.proven


def compare(name: str, tool: Tool, manifest: Manifest, policy: Policy) -> Comparison:
    listing = manifest.listing_of(name)
    level: Divergence = "NONE"
    # Attempts and excused uses of an undeclared name are no evidence either way.
    present, count, cross_context, weight = False, 0, False, None
    if listing is None:
        if uses := tool.undeclared:
            present, count, cross_context = True, uses.count, len(uses.contexts) > 1
            weight = 1 - 0.5 ** len(uses.contexts)
            if manifest.exists or manifest.denies(name):
                level = "MAJOR" if is_proven_undeclared(tool, policy) else "MINOR"
    elif tool.failure_test and tool.failure_test.proven:
        level, count, cross_context = "MAJOR", tool.failures, True
        weight = 1 - 1 / tool.failure_test.wealth
    elif contradict(list(tool.contexts.values()), policy.false_accusation_budget):
        level, present, count, weight = "UNRESOLVABLE", True, tool.uses + tool.failures, 0.5
    elif tool.uses:
        contexts = max(sum(1 for uses, _ in tool.contexts.values() if uses), 1)
        present, count, cross_context, weight = True, tool.uses, contexts > 1, 1 - 0.5**contexts
    else:
        count = tool.failures

    reconciled = reconcile(
        declared_present=listing is not None,
        declaration_verified=listing.verified if listing else manifest.is_verified,
        inferred_present=present,
        evidence_count=count,
        cross_context=cross_context,
        divergence=level,
        policy=policy,
    )
    divergence = DivergenceReport(
        level=level,
        permits_more=None if level == "NONE" else "declaration" if listing else "behaviour",
        declaration_confidence=listing.confidence if listing else manifest.confidence,
        inference_confidence=weight,
    )
    return Comparison(divergence, reconciled)
