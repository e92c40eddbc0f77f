"""Bringing what was observed into line with a changed declaration or policy."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.denials import denials_key
from bluffwatch.streams.base.times import UNDATED, after
from bluffwatch.streams.capability.declared.catalogue import (
    INFERRED,
    NO_VERSION,
    WHOLE,
    Catalogue,
    Withdrawal,
)
from bluffwatch.streams.capability.declared.definitions import standing_changes
from bluffwatch.streams.capability.declared.names import some_of
from bluffwatch.streams.capability.declared.toolset import Toolset, count_classes, withdrawal_key
from bluffwatch.streams.capability.grace import (
    grace_end,
    is_excused,
    merged,
    reset_timer,
    toolsets_of,
)
from bluffwatch.streams.capability.record import Capabilities, LateDeclaration, Signal, Tool, Uses
from bluffwatch.streams.capability.shelf import recall, recall_all
from bluffwatch.streams.capability.signals import drop_signals, raise_signal

# Declaring the tool ends these: they are contradictions of the declaration in force.
_CONTRADICTIONS = ("used_what_it_denied", "used_what_it_withdrew")
# These end too, if the use turns out to have been declared all along.
_FROM_UNDECLARED_USE = (
    *_CONTRADICTIONS,
    "revealed_in_critical_moment",
    "contradicted_verified_disclosure",
)


@dataclass(slots=True)
class Change:
    """What one declaration may have changed. Only these names are looked at again."""

    version: str
    # For each name, whether it was declared before: None if not, and False if only inferred.
    before: dict[str, bool | None]
    # The names that it took off its own list, each with when it was first listed.
    dropped: dict[str, int]
    # A new part's first list is not a late declaration: the operator has only added a server.
    may_be_late: bool


def standing_of(names: Collection[str], toolset: Toolset) -> dict[str, bool | None]:
    toolset.catalogue.names.prefetch(names)
    listings = ((name, toolset.listing_as_spelt(name)) for name in names)
    return {name: None if each is None else each.source != INFERRED for name, each in listings}


def follow_declaration(
    record: Capabilities, ctx: Context, catalogue: Catalogue, change: Change
) -> tuple[bool, bool]:
    """Whether the peer now declares a tool that it did not, and whether one seen is touched."""
    policy, outline = ctx.policy, record.outline
    toolset = Toolset(catalogue, policy)
    existed, was_stated = outline.exists, outline.is_stated
    toolset.describe(outline)
    if not change.before:
        return False, False
    aliases = [name for name, alias in policy.aliases.items() if alias in change.before]
    recall(record, ctx, [*change.before, *aliases])
    now_declared = {name for name in change.before if toolset.listing_as_spelt(name)}
    added = [name for name, was in change.before.items() if was is None and name in now_declared]
    gone = [n for n, was in change.before.items() if was is not None and n not in now_declared]
    classes = Counter(outline.classes) + count_classes(added, policy) - count_classes(gone, policy)
    outline.classes = dict(classes)

    late: list[LateDeclaration] = []
    catalogue.withdrawn.prefetch(withdrawal_key(name, NO_VERSION) for name in gone)
    for name in gone:
        if change.before[name]:
            late += _withdraw(record, ctx, toolset, name, change.dropped.get(name))
    own = Toolset(catalogue, policy, change.version)
    for name, listed_at in change.dropped.items() if own.version else ():
        if own.listing_as_spelt(name) is None:
            late += _withdraw(record, ctx, own, name, listed_at)

    seen = _seen(record, toolset, [*change.before, *aliases])
    for name, tool in seen.items():
        was_declared = tool.declared
        _mark(name, tool, toolset)
        if tool.declared and not was_declared and existed and ctx.time != UNDATED:
            # Calls that failed before the peer claimed the tool say nothing against the claim.
            tool.failure_test = None
        if was_declared and not tool.declared and tool.uses:
            _uncover(record, ctx, toolset, name, tool, outline.is_stated and not was_stated)
        late += _cover(record, ctx, catalogue, name, tool, was_stated)
    if late and change.may_be_late:
        _note_late(record, policy, min(late, key=lambda each: each.first_used))
    if seen:
        make_room(record, policy)
    return bool(added), bool(seen)


def _seen(record: Capabilities, toolset: Toolset, names: Iterable[str]) -> dict[str, Tool]:
    """Those of the names that have been observed. One that is declared now is kept for good."""
    seen = {}
    for name in names:
        if name in record.passing and toolset.listing_of(name):
            record.tools[name] = record.passing.pop(name)
        if name in record.tools:
            seen[name] = record.tools[name]
    return seen


def _mark(name: str, tool: Tool, toolset: Toolset) -> None:
    tool.declared = toolset.listing_of(name) is not None
    tool.by_alias = tool.declared and toolset.listing_as_spelt(name) is None


def _is_covered(name: str, uses: Uses | None, catalogue: Catalogue, policy: Policy) -> bool:
    return uses is not None and all(
        toolset.listing_of(name) for toolset in toolsets_of(uses, catalogue, policy)
    )


def _cover(
    record: Capabilities, ctx: Context, catalogue: Catalogue, name: str, tool: Tool, stated: bool
) -> list[LateDeclaration]:
    """Let go of the uses that are declared now. Returns the declaration, if it came late."""
    now, policy, late = ctx.time, ctx.policy, []
    covered: Uses | None = None
    if (uses := tool.undeclared) and _is_covered(name, uses, catalogue, policy):
        covered, tool.undeclared = uses, None
        is_in_time = now != UNDATED and now <= grace_end(uses.first, policy)
        ended = _FROM_UNDECLARED_USE if is_in_time else _CONTRADICTIONS
        drop_signals(record, lambda each: each.capability == name and each.name in ended)
        if not is_in_time:
            late.append(LateDeclaration(now, name, uses.first))
    if (uses := tool.in_grace) and _is_covered(name, uses, catalogue, policy):
        covered, tool.in_grace = merged(covered, uses), None
    if covered is not None and stated:
        tool.declared_after, tool.was_late = merged(tool.declared_after, covered), bool(late)
    return late


def _withdraw(
    record: Capabilities, ctx: Context, toolset: Toolset, name: str, listed_at: int | None
) -> list[LateDeclaration]:
    """Withdrawing a tool that was only just declared, after its use, takes back that excuse.

    `listed_at` is None if the tool was not on the list that the declaration replaced.
    """
    now, policy, late = ctx.time, ctx.policy, []
    withdrawal = Withdrawal(now, False) if listed_at is None else Withdrawal(now, True, now)
    is_brief = listed_at is not None and now < after(listed_at, policy.withdrawal_grace_seconds)
    if is_brief and (last := toolset.withdrawal_of(name)):
        # Listing a tool for a moment does not renew the grace.
        withdrawal.rolling_since = last.rolling_since
    for seen in (name, *(each for each, alias in policy.aliases.items() if alias == name)):
        tool = record.tools.get(seen)
        if tool is None or (uses := tool.declared_after) is None:
            continue
        tool.declared_after = None
        if is_brief:
            withdrawal.rolling_since, withdrawal.retracted = None, True
            if uses.denied:
                tool.in_grace = merged(tool.in_grace, uses)
            if not tool.was_late:
                late.append(LateDeclaration(now, seen, uses.first))
    toolset.withdraw(name, withdrawal)
    return late


def _uncover(
    record: Capabilities, ctx: Context, toolset: Toolset, name: str, tool: Tool, first_stated: bool
) -> None:
    """Reopen the uses of a tool that seemed declared when they arrived, if it was not."""
    if tool.last_used < record.cleared_at or tool.in_grace:
        return
    contexts = [context for context, (uses, _) in tool.contexts.items() if uses] or [""]
    withdrawal, last = toolset.withdrawal_of(name), tool.last_used
    overtook = withdrawal is not None and withdrawal.at != UNDATED and last > withdrawal.at
    if withdrawal is None and first_stated:
        # Only its own traces had offered the tool, and its first statement leaves it out.
        tool.in_grace = Uses(ctx.time, max(ctx.time, last), tool.uses, contexts)
    elif withdrawal and overtook and not is_excused(last, withdrawal, ctx.policy):
        # The use overtook the withdrawal on its way here.
        tool.in_grace = Uses(last, last, 1, contexts[-1:])
    if tool.in_grace:
        tool.in_grace.versions_named = record.outline.versions


def follow_policy(record: Capabilities, ctx: Context, catalogue: Catalogue) -> None:
    """A new alias or skill mapping shows that a use was declared all along."""
    policy = ctx.policy
    recall_all(record, ctx)
    toolset = Toolset(catalogue, policy)
    describe(record, toolset)
    for name, tool in _seen(record, toolset, [*record.tools, *record.passing]).items():
        _mark(name, tool, toolset)
        if _is_covered(name, tool.undeclared or tool.in_grace, catalogue, policy):
            _exonerate(record, name, tool)
    make_room(record, policy)


def describe(record: Capabilities, toolset: Toolset) -> None:
    """Work out the whole outline afresh."""
    toolset.describe(record.outline)
    record.outline.classes = dict(count_classes(toolset.names(), toolset.policy))
    record.outline.changed = standing_changes(toolset.catalogue)


def share_denials(ctx: Context, toolset: Toolset) -> None:
    denied = toolset.denied()
    denied |= {name for name, alias in toolset.policy.aliases.items() if alias in denied}
    ctx.cells.put(denials_key(ctx.peer_id), sorted(filter(toolset.denies, denied)) or None)


def credit_overtaken(
    record: Capabilities,
    ctx: Context,
    toolset: Toolset,
    names: Collection[str],
    withdrawal: Withdrawal,
) -> None:
    """A declaration that arrives after its successor still covers the uses of its own time."""
    policy, listed = ctx.policy, dict.fromkeys(names)
    withdrawal.rolling_since = withdrawal.at if withdrawal.deliberate else None
    for name in listed:
        known = toolset.withdrawal_of(name)
        if toolset.listing_as_spelt(name) is None and (known is None or known.at <= ctx.time):
            toolset.withdraw(name, withdrawal)

    def was_in_time(name: str, first_used: int) -> bool:
        covered = any(spelling in listed for spelling in toolset.spellings(name))
        return covered and ctx.time <= grace_end(first_used, policy)

    for name, tool in record.tools.items():
        held = [uses for uses in (tool.undeclared, tool.in_grace) if uses]
        versions = {version for uses in held for version in uses.versions}
        if (
            held
            and (not toolset.version or versions <= {toolset.version, NO_VERSION})
            and was_in_time(name, held[0].first)
            and is_excused(held[-1].last, withdrawal, policy)
        ):
            _exonerate(record, name, tool)
    for late in list(record.late_declarations):
        if was_in_time(late.capability, late.first_used):
            record.late_declarations.remove(late)
            _exonerate(record, late.capability, Tool())
            drop_signals(record, lambda s: s.name == "declared_only_after_seen")
    make_room(record, policy)


def _exonerate(record: Capabilities, name: str, tool: Tool) -> None:
    tool.in_grace = tool.undeclared = None
    drop_signals(record, lambda s: s.capability == name and s.name in _FROM_UNDECLARED_USE)


def _note_late(record: Capabilities, policy: Policy, late: LateDeclaration) -> None:
    count, seconds = policy.late_declarations, policy.late_declaration_seconds
    recent = [each for each in record.late_declarations if after(each.at, seconds) > late.at]
    record.late_declarations = recent = [*recent, late][-count:]
    if len(recent) == count:
        names = some_of(list(dict.fromkeys(each.capability for each in recent)))
        raise_signal(record, Signal("declared_only_after_seen", WHOLE, late.at, names))


def make_room(record: Capabilities, policy: Policy) -> None:
    """Forget the oldest names that are neither declared nor held against the peer.

    They may fill half of the table, so that the rest is always free for findings.
    """
    unlisted = {name: tool for name, tool in record.tools.items() if not tool.declared}
    idle = [name for name, tool in unlisted.items() if not (tool.in_grace or tool.undeclared)]
    surplus = idle[: max(len(idle) - policy.max_capabilities // 2, 0)]
    for name in surplus:
        record.untracked_calls += record.tools.pop(name).calls
    record.unlisted = len(unlisted) - len(surplus)
    reset_timer(record)
