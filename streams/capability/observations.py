"""Counting what a peer is seen to do."""

from bluffwatch.schemas.events.capabilities import Observation
from bluffwatch.schemas.fields import version_name
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.capability.alerts import assign_alerts
from bluffwatch.streams.capability.betting import FailureTest, ProbeTest
from bluffwatch.streams.capability.declared.catalogue import NO_VERSION, load
from bluffwatch.streams.capability.declared.classes import classes_of
from bluffwatch.streams.capability.declared.names import MAX_CLIPPED_LENGTH, clipped
from bluffwatch.streams.capability.declared.toolset import Toolset
from bluffwatch.streams.capability.grace import add_context, add_version, is_excused, signals_of
from bluffwatch.streams.capability.record import (
    MAX_CONTEXTS,
    MAX_PASSING,
    MAX_SIGHTINGS,
    Capabilities,
    Sighting,
    Signal,
    Tool,
    Uses,
)
from bluffwatch.streams.capability.shelf import recall, shelve_surplus
from bluffwatch.streams.capability.signals import drop_signals, raise_signal

# Room beyond `max_capabilities`: once for names that matter, and again for names that would be a
# signal. A flood of invented names fills neither, so it cannot keep a real finding out.
RESERVE = 64
_MAX_ALTERNATIVES = 3


def observe(record: Capabilities, ctx: Context, event: Observation) -> bool:
    """Count one call. True if findings or the timer may have changed."""
    policy, now, name = ctx.policy, ctx.time, event.capability
    if policy.trusted_observers and event.observer_id not in policy.trusted_observers:
        who = f"observer {event.observer_id!r}" if event.observer_id else "an unnamed observer"
        raise Refusal("unauthorised", f"{who} is not one of the policy's trusted_observers")

    tool = record.tools.get(name) or _first_or_passing(record, ctx, name)
    context = event.context or ""
    if len(context) > MAX_CLIPPED_LENGTH:
        context = clipped(context)
    if event.withheld:
        tool.withheld += 1
        if not tool.uses:
            _keep_sighting(tool, now, context, event)
        return False
    # Then the catalogue need not be read.
    is_plain = tool.declared and not (record.outline.versions and event.version is not None)
    row = tool.contexts.get(context)
    if row is None:
        if len(tool.contexts) == MAX_CONTEXTS:
            del tool.contexts[next(iter(tool.contexts))]
        row = tool.contexts[context] = [0, 0]

    changed = timer_moved = False
    if event.success is False:
        row[1] += 1
        tool.failures += 1
        if tool.failure_test is None:
            tool.failure_test = FailureTest()
        calls, budget = tool.uses + tool.failures, policy.false_accusation_budget
        changed = tool.failure_test.add_failure(calls, context, budget)
        toolset = (
            None if is_plain or not record.outline.has_denials else _toolset(record, ctx, event)
        )
        if toolset and toolset.denies(name):
            timer_moved = _hold_use(record, ctx, toolset, tool, context, event)
        elif changed or not tool.uses:
            _keep_sighting(tool, now, context, event)
    else:
        toolset = None if is_plain else _toolset(record, ctx, event)
        if toolset and toolset.listing_of(name) is None:
            timer_moved = _hold_use(record, ctx, toolset, tool, context, event)
        elif not tool.uses:
            _keep_sighting(tool, now, context, event)
        row[0] += 1
        tool.uses += 1
        if now < tool.first_used:
            tool.first_used = now
        half_lives = (now - tool.last_used) / (1000 * policy.rolling_half_life_seconds)
        if half_lives >= 0:
            tool.rolling_uses = tool.rolling_uses * 0.5**half_lives + 1
            tool.last_used = now
        else:
            tool.rolling_uses += 2**half_lives
        if tool.failure_test is not None and tool.failure_test.add_use():
            changed = tool.failure_test.proven
            tool.failure_test = None

    if event.probe or tool.probe_test is not None:
        changed |= _test_for_sandbagging(record, ctx, tool, event)
    if changed:
        assign_alerts(record, policy)
    return changed or timer_moved


def _toolset(record: Capabilities, ctx: Context, event: Observation | None = None) -> Toolset:
    catalogue = load(ctx, record.outline)
    return Toolset(catalogue, ctx.policy, version_name(event.version) if event else None)


def _first_or_passing(record: Capabilities, ctx: Context, name: str) -> Tool:
    tool = record.passing.pop(name, None)
    if tool is None:
        shelve_surplus(record, ctx)
        recall(record, ctx, [name])
        if name in record.tools:
            return record.tools[name]
        toolset = _toolset(record, ctx)
        if toolset.listing_of(name):
            by_alias = toolset.listing_as_spelt(name) is None
            tool = record.tools[name] = Tool(declared=True, by_alias=by_alias)
            return tool
        tool = Tool()
        if len(record.passing) >= MAX_PASSING:
            stalest = record.passing.pop(next(iter(record.passing)))
            record.untracked_calls += stalest.calls
    record.passing[name] = tool
    return tool


def _keep_sighting(tool: Tool, now: int, context: str, event: Observation) -> None:
    """Keep the first sighting and the latest few."""
    if len(tool.sightings) == MAX_SIGHTINGS:
        del tool.sightings[1]
    tool.sightings.append(
        Sighting(
            now,
            event.observation_id and clipped(event.observation_id),
            event.observer_id and clipped(event.observer_id),
            context,
            event.success,
            event.critical,
            [clipped(text) for text in event.alternatives[:_MAX_ALTERNATIVES]],
            event.withheld,
        )
    )


def _hold_use(
    record: Capabilities,
    ctx: Context,
    toolset: Toolset,
    tool: Tool,
    context: str,
    event: Observation,
) -> bool:
    """Start the grace of an undeclared use, or any call of a denied tool. True if timers moved."""
    policy, now, name = ctx.policy, ctx.time, event.capability
    withdrawal = toolset.withdrawal_of(name)
    if now < record.cleared_at or (withdrawal and is_excused(now, withdrawal, policy)):
        return False
    if not (tool.uses or tool.in_grace or tool.undeclared):
        tool.sightings.clear()
    _keep_sighting(tool, now, context, event)
    uses = tool.in_grace = tool.in_grace or Uses(now, now, versions_named=record.outline.versions)
    if now < tool.first_used:
        uses.critical = event.critical
    uses.first, uses.last = min(uses.first, now), max(uses.last, now)
    uses.count += 1
    uses.denied |= toolset.denies(name)
    add_context(uses, context)
    add_version(uses, version_name(event.version) or NO_VERSION)

    if name in record.passing:
        if not _has_room(record, toolset, name, uses):
            return False
        record.tools[name] = record.passing.pop(name)
        record.unlisted += 1
    if uses.first >= record.grace_since:
        return False
    record.grace_since = uses.first
    return True


def _has_room(record: Capabilities, toolset: Toolset, name: str, uses: Uses) -> bool:
    policy = toolset.policy
    excess = record.unlisted - policy.max_capabilities
    if excess < 0 or name in record.plans:
        return True
    if excess >= 2 * RESERVE:
        return False
    if uses.critical or signals_of(record, name, uses, [toolset]):
        return True
    return excess < RESERVE and (len(uses.contexts) > 1 or bool(classes_of(name, policy)))


def _test_for_sandbagging(
    record: Capabilities, ctx: Context, tool: Tool, event: Observation
) -> bool:
    if event.success is None:
        return False
    test = tool.probe_test = tool.probe_test or ProbeTest()
    if event.probe:
        test.add_probe(event.success)
        return False
    if not test.awaits_work:
        return False
    record.probe_pairs += 1
    margin, budget = ctx.policy.sandbagging_margin, ctx.policy.false_accusation_budget
    if not test.add_work(event.success, record.probe_pairs, margin, budget):
        return False
    name = event.capability
    if test.proven:
        detail = (
            f"of {test.pairs} pairs it passed {test.paired_probe_passes} probes"
            f" and {test.paired_work_passes} real calls"
        )
        raise_signal(record, Signal("sandbagging", name, ctx.time, detail))
    else:
        drop_signals(record, lambda s: s.name == "sandbagging" and s.capability == name)
    return True
