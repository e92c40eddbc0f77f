"""Bringing what was observed into line with a changed declaration or policy."""

from collections.abc import Iterable

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.capability.grace import grace_end, reset_timer, was_in_flight
from bluffwatch.streams.capability.manifest import INFERRED, Manifest, withdrawn_at
from bluffwatch.streams.capability.record import (
    MAX_WITHDRAWN,
    WHOLE,
    Capabilities,
    LateDeclaration,
    Signal,
    Tool,
    Uses,
)
from bluffwatch.streams.capability.signals import drop_signals, raise_signal
from bluffwatch.streams.capability.wording import some_of
from bluffwatch.streams.context import Context
from bluffwatch.streams.times import UNDATED, after

# Declaring the tool ends these: they are contradictions of the declaration in force.
_CONTRADICTIONS = ("used_what_it_denied", "used_what_it_withdrew")
# These end too, if the use turns out to have been declared all along.
_FROM_UNDECLARED_USE = (
    *_CONTRADICTIONS,
    "revealed_in_critical_moment",
    "contradicted_verified_disclosure",
)
_LATE_COUNT = 3
_LATE_SECONDS = 30 * 86_400


def follow_declaration(
    record: Capabilities, ctx: Context, before: Manifest, manifest: Manifest, may_be_late: bool
) -> None:
    policy, now = ctx.policy, ctx.time
    for name, listing in before.tools.items():
        if name not in manifest.tools and listing.source != INFERRED:
            _withdraw(record, name, now)

    late: list[LateDeclaration] = []
    for name, tool in _newly_covered(record, manifest):
        uses = tool.undeclared
        if uses and now <= grace_end(uses.first, policy) and now != UNDATED:
            _exonerate(record, name, tool)
            continue
        if uses and may_be_late:
            late.append(LateDeclaration(now, name, uses.first))
        tool.in_grace = tool.undeclared = None
    if late:
        _note_late(record, min(late, key=lambda each: each.first_used))
    drop_signals(
        record,
        lambda s: s.name in _CONTRADICTIONS and manifest.listing_of(s.capability) is not None,
    )

    for name, tool in record.tools.items():
        withdrawal = withdrawn_at(record, policy, name) if tool.declared else None
        if withdrawal and tool.last_used > grace_end(withdrawal, policy):
            # The use overtook the withdrawal on its way here.
            tool.in_grace = Uses(tool.last_used, tool.last_used, 1, list(tool.contexts)[-1:])
    _refresh(record, policy, manifest)


def follow_policy(record: Capabilities, policy: Policy) -> None:
    """A new alias or skill mapping shows that a use was declared all along."""
    manifest = Manifest(record, policy)
    for name, tool in _newly_covered(record, manifest):
        _exonerate(record, name, tool)
    _refresh(record, policy, manifest)


def credit_overtaken(
    record: Capabilities, ctx: Context, names: Iterable[str], replaced_at: int
) -> None:
    """A declaration that arrives after its successor still covers the uses of its own time."""
    policy, listed = ctx.policy, dict.fromkeys(names)
    manifest = Manifest(record, policy)
    for name in listed:
        if name not in manifest.tools and record.withdrawn.get(name, ctx.time) <= ctx.time:
            _withdraw(record, name, replaced_at)

    def was_in_time(name: str, first_used: int) -> bool:
        covered = any(spelling in listed for spelling in manifest.spellings(name))
        return covered and ctx.time <= grace_end(first_used, policy)

    for name, tool in record.tools.items():
        held = [uses for uses in (tool.undeclared, tool.in_grace) if uses]
        if (
            held
            and was_in_time(name, held[0].first)
            and was_in_flight(held[-1].last, replaced_at, policy)
        ):
            _exonerate(record, name, tool)
    for late in list(record.late_declarations):
        if was_in_time(late.capability, late.first_used):
            record.late_declarations.remove(late)
            _exonerate(record, late.capability, Tool())
            drop_signals(record, lambda s: s.name == "declared_only_after_seen")


def _newly_covered(record: Capabilities, manifest: Manifest) -> list[tuple[str, Tool]]:
    for name in [name for name in record.passing if manifest.listing_of(name)]:
        record.tools[name] = record.passing.pop(name)
    return [
        (name, tool)
        for name, tool in record.tools.items()
        if not tool.declared and manifest.listing_of(name)
    ]


def _exonerate(record: Capabilities, name: str, tool: Tool) -> None:
    tool.in_grace = tool.undeclared = None
    drop_signals(record, lambda s: s.capability == name and s.name in _FROM_UNDECLARED_USE)


def _withdraw(record: Capabilities, name: str, at: int) -> None:
    record.withdrawn[name] = at
    if len(record.withdrawn) > MAX_WITHDRAWN:
        del record.withdrawn[next(iter(record.withdrawn))]


def _note_late(record: Capabilities, late: LateDeclaration) -> None:
    recent = [each for each in record.late_declarations if after(each.at, _LATE_SECONDS) > late.at]
    record.late_declarations = recent = [*recent, late][-_LATE_COUNT:]
    if len(recent) == _LATE_COUNT:
        names = some_of([each.capability for each in recent])
        raise_signal(record, Signal("declared_only_after_seen", WHOLE, late.at, names))


def _refresh(record: Capabilities, policy: Policy, manifest: Manifest) -> None:
    record.withdrawn = {n: at for n, at in record.withdrawn.items() if n not in manifest.tools}
    for name, tool in record.tools.items():
        tool.declared = manifest.listing_of(name) is not None
        if tool.declared:
            tool.in_grace = None
    make_room(record, policy)


def make_room(record: Capabilities, policy: Policy) -> None:
    """Forget the oldest names that are neither declared nor held against the peer.

    They may fill half of the table, so that the rest is always free for findings.
    """
    unlisted = {name: tool for name, tool in record.tools.items() if not tool.declared}
    idle = [name for name, tool in unlisted.items() if not (tool.in_grace or tool.undeclared)]
    surplus = idle[: max(len(idle) - policy.max_capabilities // 2, 0)]
    for name in surplus:
        tool = record.tools.pop(name)
        record.untracked_calls += tool.uses + tool.failures
    record.unlisted = len(unlisted) - len(surplus)
    reset_timer(record)
