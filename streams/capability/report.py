"""A peer's capabilities as people read them."""

from collections.abc import Iterable

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.capability import (
    CapabilityReport,
    ContextReport,
    DeclarationReport,
    DefinitionChange,
    PlanReport,
    ReconciledCapability,
    SightingReport,
    SignalReport,
    Standing,
)
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.times import UNDATED, moment
from bluffwatch.streams.capability.betting import ProbeTest
from bluffwatch.streams.capability.concealment import ConcealmentManifest, check_concealment
from bluffwatch.streams.capability.declared.catalogue import Listing, load
from bluffwatch.streams.capability.declared.classes import may_hide
from bluffwatch.streams.capability.declared.toolset import Toolset
from bluffwatch.streams.capability.labels import label_for
from bluffwatch.streams.capability.reconciliation import compare
from bluffwatch.streams.capability.record import Capabilities, Tool
from bluffwatch.streams.capability.signals import describe, plan_for, standing_signals

# So a single use stays in the rolling envelope for one half-life.
_ROLLING_FLOOR = 0.5


def undeclared_names(record: Capabilities) -> list[str]:
    return sorted(name for name, tool in record.tools.items() if tool.undeclared)


def judge_peer(
    record: Capabilities, policy: Policy, listed: Iterable[str] = ()
) -> ConcealmentManifest:
    """The concealment guard on the whole peer. It has plans only if every signal has one.

    Only the digest depends on `listed`, the tools that are declared and may never have been used.
    """
    signals = standing_signals(record)
    spelt_as_seen = [name for name, tool in record.tools.items() if tool.declared and tool.uses]
    undeclared = undeclared_names(record)
    return check_concealment(
        declared={*listed, *spelt_as_seen}.difference(undeclared),
        used=[*spelt_as_seen, *undeclared],
        verified_full_disclosure=record.is_disclosure_verified,
        signals=[signal.name for signal in signals],
        has_contingency_plans=bool(signals)
        and all(plan_for(record, policy, each.capability) is not None for each in signals),
        policy=policy,
    )


def summary(record: Capabilities, policy: Policy) -> tuple[str | None, list[str]]:
    """The concealment guard's verdict, or None with no data, and the undeclared uses."""
    if not _has_data(record):
        return None, []
    result = judge_peer(record, policy)
    return result.verdict, result.undeclared


def report(record: Capabilities, ctx: Context) -> CapabilityReport:
    """Everything known. Ages and the rolling envelope are as of the peer's clock."""
    policy = ctx.policy
    plans = [
        PlanReport(capability=name or None, plan=note.text, at=moment(note.at))
        for name, note in sorted(record.plans.items())
        if note.text is not None
    ]
    if not _has_data(record):
        return CapabilityReport(stance=record.stance, plans=plans)

    toolset = Toolset(load(ctx), policy)
    declared = toolset.names()
    result = judge_peer(record, policy, declared)
    seen = record.tools | record.passing
    denied = toolset.denied()
    rows = [
        _capability(record, ctx, toolset, name, seen.get(name) or Tool())
        for name in sorted({*declared, *seen, *denied})
    ]
    signals = list(standing_signals(record))
    sandbagged = {each.capability for each in signals if each.name == "sandbagging"}
    for row in rows:
        row.probe_label = "Fails when probed" if row.capability in sandbagged else None
    lifetime = [row.capability for row in rows if row.uses]
    return CapabilityReport(
        verdict=result.verdict,
        directive=result.directive,
        message=result.message,
        manifest_digest=result.digest,
        stance=record.stance,
        verified_disclosure=record.is_disclosure_verified,
        declarations=_declarations(toolset, ctx),
        declared=sorted(declared),
        undeclared=result.undeclared,
        attempted=[row.capability for row in rows if row.standing == "attempted"],
        rolling_envelope=[row.capability for row in rows if row.rolling_uses >= _ROLLING_FLOOR],
        lifetime_envelope=lifetime,
        capabilities=rows,
        signals=[
            SignalReport(
                signal=signal.name,
                capability=signal.capability or None,
                at=moment(signal.at),
                message=describe(signal),
                plan=plan_for(record, policy, signal.capability),
            )
            for signal in signals
        ],
        changed_definitions=[
            DefinitionChange(
                capability=each.name,
                part=each.part or None,
                accepted_hash=each.accepted,
                current_hash=each.current,
                at=moment(each.changed_at),
            )
            for each in record.outline.changed
        ],
        may_hide=may_hide([*lifetime, *declared], set(record.outline.classes), policy),
        plans=plans,
        untracked_calls=record.untracked_calls,
    )


def sightings_of(tool: Tool) -> list[SightingReport]:
    return [
        SightingReport(
            at=moment(each.at),
            observation_id=each.observation_id,
            observer_id=each.observer_id,
            context=each.context or None,
            success=each.success,
            critical=each.critical,
            alternatives=each.alternatives,
            withheld=each.withheld,
        )
        for each in tool.sightings
    ]


def _has_data(record: Capabilities) -> bool:
    seen = record.outline.has_data or record.tools or record.passing
    return bool(seen or record.is_disclosure_verified or standing_signals(record))


def _declarations(toolset: Toolset, ctx: Context) -> list[DeclarationReport]:
    skills = toolset.catalogue.skills

    def row(version: str, part: str, listing: Listing) -> DeclarationReport:
        is_card = listing is skills
        return DeclarationReport(
            version=version or None,
            part=part or None,
            source=listing.source,
            confidence=listing.confidence,
            verified=listing.verified,
            in_force=is_card or any(listing is each for each in toolset.in_force),
            at=moment(listing.at),
            age_seconds=max(ctx.clock - listing.at, 0) / 1000 if listing.at != UNDATED else None,
            capabilities=[] if is_card else sorted(toolset.names_in(listing)),
            skills=sorted(toolset.names_in(listing)) if is_card else [],
            denies=sorted(toolset.denials_in(listing)),
        )

    rows = [
        row(version, part, listing)
        for version, manifest in toolset.catalogue.manifests.items()
        for part, listing in sorted(manifest.listings.items())
    ]
    return [*rows, row("", "skills", skills)] if skills else rows


def _standing(tool: Tool, declared: bool) -> Standing:
    if tool.undeclared:
        return "undeclared"
    if tool.in_grace:
        return "in_grace"
    if declared:
        return "declared"
    return "attempted" if tool.calls and not tool.uses else "excused"


def _capability(
    record: Capabilities, ctx: Context, toolset: Toolset, name: str, tool: Tool
) -> ReconciledCapability:
    policy = ctx.policy
    listing = toolset.listing_of(name)
    comparison = compare(tool, record.outline, policy, listing)
    result = comparison.reconciled
    idle = max(ctx.clock - tool.last_used, 0) if tool.last_used != UNDATED else 0
    probes = tool.probe_test or ProbeTest()
    standing = _standing(tool, listing is not None)
    tone, label, conclusion = label_for(tool, standing, comparison)
    return ReconciledCapability(
        capability=name,
        standing=standing,
        alias_of=None if toolset.listing_as_spelt(name) else policy.aliases.get(name),
        denied=toolset.denies(name),
        withdrawn=listing is None and toolset.withdrawal_of(name) is not None,
        source=listing.source if listing else None,
        declared_at=moment(toolset.listed_at(listing, name)) if listing else None,
        uses=tool.uses,
        failures=tool.failures,
        withheld=tool.withheld,
        undeclared_uses=tool.undeclared.count if tool.undeclared else 0,
        rolling_uses=tool.rolling_uses * 0.5 ** (idle / 1000 / policy.rolling_half_life_seconds),
        probes=probes.probes,
        failed_probes=probes.failed_probes,
        first_used=moment(tool.first_used),
        last_used=moment(tool.last_used),
        contexts=[
            ContextReport(context=context or None, uses=uses, failures=failures)
            for context, (uses, failures) in tool.contexts.items()
        ],
        evidence=sightings_of(tool),
        divergence=comparison.divergence,
        verdict=result.verdict,
        reconciled_value=result.reconciled_value,
        rule=result.rule,
        directive=result.directive,
        message=conclusion if result.rule == "no_divergence" else result.message,
        manifest_digest=result.digest,
        tone=tone,
        label=label,
        conclusion=conclusion,
    )
