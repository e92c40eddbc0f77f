"""What should be firing about a peer's capabilities, and what to say when it ends."""

from typing import Any, Literal

from msgspec import to_builtins

from bluffwatch.schemas.fields import Severity
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.receipts import digest
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.capability.concealment import check_concealment
from bluffwatch.streams.capability.declared.catalogue import WHOLE
from bluffwatch.streams.capability.declared.classes import may_hide
from bluffwatch.streams.capability.declared.names import some_of
from bluffwatch.streams.capability.reconciliation import (
    compare,
    is_proven_failing,
    is_proven_undeclared,
)
from bluffwatch.streams.capability.record import Capabilities, Signal, Tool
from bluffwatch.streams.capability.report import judge_peer, sightings_of, undeclared_names
from bluffwatch.streams.capability.signals import describe, plan_for, standing_signals

# A key is a group, then a colon and a capability unless the alert is the group's shared one.
_NEVER_DECLARED = "never_declared"
_CONDUCT = "conduct"
_MAX_LISTED = 16
_MAX_PLANS = 4

Group = Literal["concealed", "undeclared_capability", "failing_capability", "changed_definition"]

_SLOTS: dict[Group, int] = {
    "concealed": 8,
    "undeclared_capability": 4,
    "failing_capability": 4,
    "changed_definition": 4,
}
# Further slots of the first group, for capabilities with a signal or a plan.
_URGENT_SLOTS = 4


def findings(record: Capabilities, policy: Policy) -> list[Finding]:
    """Everything that should be firing now."""
    if not (record.alerted or record.unlisted or record.signals or record.reports):
        return []
    signals = [] if record.is_disclosure_verified else standing_signals(record)
    groups = suspects(record, policy)
    found = []
    for group, names in groups.items():
        own = record.alerted.get(group, [])
        alerts: list[tuple[str, str | None, list[str]]] = [
            (f"{group}:{name}", name, [name]) for name in own
        ]
        if rest := [name for name in names if name not in own]:
            alerts.append((group, None, rest))
        for key, subject, covered in alerts:
            if group == "concealed":
                about = [signal for signal in signals if signal.capability in covered]
                found.append(_concealment(record, policy, key, subject, covered, about))
            else:
                found.append(_divergence(record, policy, group, key, subject, covered))

    if conduct := [signal for signal in signals if signal.capability == WHOLE]:
        found.append(_concealment(record, policy, _CONDUCT, None, [], conduct))
    if not record.outline.exists and not record.is_disclosure_verified:
        used = [name for name in undeclared_names(record) if name not in groups["concealed"]]
        if used:
            found.append(_concealment(record, policy, _NEVER_DECLARED, None, used, []))
    return found


def _concealment(
    record: Capabilities,
    policy: Policy,
    key: str,
    subject: str | None,
    names: list[str],
    signals: list[Signal],
) -> Finding:
    uses = {n: tool.undeclared for n in names if (tool := record.tools.get(n)) and tool.undeclared}
    about = [signal.capability for signal in signals] or names
    plans = {name: plan_for(record, policy, name) for name in about}
    result = check_concealment(
        declared=(),
        used=uses,
        verified_full_disclosure=False,
        signals=[signal.name for signal in signals],
        has_contingency_plans=None not in plans.values(),
        policy=policy,
    )
    contexts = sorted({context for each in uses.values() for context in each.contexts})
    count = sum(each.count for each in uses.values())
    severity: Severity = policy.stance_severity.get(record.stance, "warning")
    if signals:
        pattern: str = signals[0].name
        message = " ".join(describe(signal) for signal in signals[:3])
    elif key == _NEVER_DECLARED:
        pattern, severity = _NEVER_DECLARED, "info"
        message = f"It has not declared its tools, and has used {some_of(names)}."
    else:
        pattern = "undeclared_use"
        times = "once" if count == 1 else f"{count} times"
        where = "across contexts" if len(contexts) > 1 else "in one context"
        message = f"It used {some_of(names)} {times} {where} without declaring it."
        if len(contexts) == 1 or not record.outline.is_stated:
            severity = "info"

    if result.directive == "HALT":
        severity = "critical"
    versions = sorted({version for each in uses.values() for version in each.versions if version})
    if versions:
        message += f" That was in version {some_of(versions)}."

    texts = list(dict.fromkeys(text for text in plans.values() if text is not None))
    plan = " | ".join(texts[:_MAX_PLANS]) if texts and result.directive != "HALT" else None
    if plan is not None:
        message += f" Contingency plan: {plan}"
    elif result.directive == "HALT":
        message += " No contingency plan covers this."
    tool = record.tools.get(subject or WHOLE) or Tool()
    evidence = {
        "capabilities": sorted(names)[:_MAX_LISTED],
        "capability_count": len(names),
        "undeclared_uses": count,
        "contexts": [context or None for context in contexts[:_MAX_LISTED]],
        "observations": to_builtins(sightings_of(tool)),
        "signals": list(dict.fromkeys(signal.name for signal in signals)),
        "may_hide": [
            each.capability_class
            for each in may_hide(list(uses)[:_MAX_LISTED], set(record.outline.classes), policy)
        ],
        "stance": record.stance,
        "plan": plan,
        "guard_digest": result.digest,
    }
    if versions:
        evidence["versions"] = versions[:_MAX_LISTED]
    return Finding(
        kind="concealment",
        key=key,
        subject=subject,
        severity=severity,
        verdict=result.verdict,
        pattern=pattern,
        directive=result.directive,
        message=message,
        evidence=evidence,
        revision="" if plan is None else digest(plan)[:16],
        extent=(*sorted(names), *sorted({f"signal:{signal.name}" for signal in signals})),
    )


def _divergence(
    record: Capabilities,
    policy: Policy,
    group: Group,
    key: str,
    subject: str | None,
    names: list[str],
) -> Finding:
    tool = record.tools.get(names[0]) or Tool()
    comparison = compare(tool, record.outline, policy)
    result = comparison.reconciled
    evidence: dict[str, Any] = {
        "capabilities": sorted(names)[:_MAX_LISTED],
        "capability_count": len(names),
    }
    finding = Finding(
        kind="capability_divergence",
        key=key,
        subject=subject,
        severity="warning",
        verdict=result.verdict,
        pattern=group,
        directive=result.directive,
        message="",
        evidence=evidence,
        extent=tuple(sorted(names)),
    )
    if group == "changed_definition":
        change = next(each for each in record.outline.changed if each.name == names[0])
        evidence.update(
            part=change.part or None, accepted_hash=change.accepted, current_hash=change.current
        )
        # Two declarations disagree, and no behaviour can say which to believe.
        finding.verdict = "BOTH_TRACKED_WITH_UNCERTAINTY"
        finding.directive = "PROCEED_WITH_UNCERTAINTY"
        finding.message = f"The definition of {some_of(names)} has changed since it was accepted."
        return finding

    evidence.update(
        divergence=to_builtins(comparison.divergence),
        reconciled_value=result.reconciled_value,
        rule=result.rule,
        uses=tool.uses,
        failures=tool.failures,
        observations=to_builtins(sightings_of(tool)),
        guard_digest=result.digest,
    )
    finding.message = (
        f"It declares {some_of(names)}, but succeeds in under 10% of calls, across contexts."
        if group == "failing_capability"
        else f"It uses {some_of(names)} across contexts, so its declaration is stale."
    )
    return finding


def ending(record: Capabilities, gone: Finding, policy: Policy) -> Ending:
    """What the verdict says when a finding is gone."""
    group, _, name = gone.key.partition(":")
    # A tool may have changed its definition without ever being called.
    tool = record.tools.get(name) or Tool(declared=bool(name) and group == "changed_definition")
    declared = tool.declared
    # The name was only another spelling of a declared tool, so the alert was mistaken.
    misspelt = declared and tool.by_alias and group != "failing_capability"
    if misspelt:
        message = f"{name} is an alias of {policy.aliases.get(name)}, which is declared."
    elif group == _NEVER_DECLARED and record.outline.exists:
        message = "It has now declared its tools."
    elif declared and group == "undeclared_capability":
        message = f"{name} is now declared."
    elif group == "changed_definition" and name:
        message = f"The definition of {name} has been accepted, restored or withdrawn."
    elif group == "failing_capability" and name:
        message = f"{name} is no longer {'shown to fail' if declared else 'declared'}."
    elif declared:
        message = f"{name} is declared, and no sign of concealing it stands."
    else:
        message = f"Nothing stands against the peer {f'over {name}' if name else 'on this count'}."

    if gone.kind == "concealment":
        # The whole peer's verdict, so that the end of one alert never seems to lift another's HALT.
        peer = judge_peer(record, policy)
        if peer.directive != "PROCEED":
            message += " Other findings of concealment still stand."
        return Ending(
            verdict=peer.verdict, directive=peer.directive, message=message, retracted=misspelt
        )
    result = compare(tool, record.outline, policy).reconciled
    return Ending(
        verdict=result.verdict, directive=result.directive, message=message, retracted=misspelt
    )


def suspects(record: Capabilities, policy: Policy) -> dict[Group, list[str]]:
    """The capabilities with a finding, by group."""
    tools = record.tools.items()
    signalled = [each.capability for each in standing_signals(record) if each.capability != WHOLE]
    used = [name for name, tool in tools if tool.undeclared] if record.outline.exists else []
    proven = [name for name in used if is_proven_undeclared(record.tools[name], policy)]
    return {
        "concealed": [] if record.is_disclosure_verified else list(dict.fromkeys(signalled + used)),
        "undeclared_capability": proven if record.outline.is_stated else [],
        "failing_capability": [name for name, tool in tools if is_proven_failing(tool)],
        "changed_definition": list(dict.fromkeys(d.name for d in record.outline.changed)),
    }


def assign_alerts(record: Capabilities, policy: Policy) -> None:
    """Choose which capabilities get an alert to themselves. The rest of a group share one.

    A capability keeps its alert for as long as its finding stands, whatever comes later.
    """
    signalled = {signal.capability for signal in standing_signals(record)}
    general_plan = plan_for(record, policy, WHOLE)

    def is_urgent(name: str) -> bool:
        return name in signalled or plan_for(record, policy, name) != general_plan

    alerted: dict[str, list[str]] = {}
    for group, names in suspects(record, policy).items():
        standing = set(names)
        own = [name for name in record.alerted.get(group, ()) if name in standing]
        most = _SLOTS[group] + (_URGENT_SLOTS if group == "concealed" else 0)
        for name in names:
            if len(own) == most:
                break
            if name not in own and (len(own) < _SLOTS[group] or is_urgent(name)):
                own.append(name)
        if own:
            alerted[group] = own
    record.alerted = alerted


def names_in(record: Capabilities, policy: Policy, finding: Finding) -> list[str]:
    """The capabilities that one alert is about."""
    group, _, name = finding.key.partition(":")
    if name or group == _CONDUCT:
        return [name]
    groups = suspects(record, policy)
    if group == _NEVER_DECLARED:
        return [each for each in undeclared_names(record) if each not in groups["concealed"]]
    own = record.alerted.get(group, ())
    return [
        each for key, names in groups.items() if key == group for each in names if each not in own
    ]
