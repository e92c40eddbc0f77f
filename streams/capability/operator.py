"""The operator's part. A decision never overrides a later one, or clears what came after it."""

from collections.abc import Collection

from bluffwatch.schemas.events.capabilities import (
    ContingencyPlan,
    ReportedSignal,
    Stance,
    VerifiedDisclosure,
)
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.capability.betting import ProbeTest
from bluffwatch.streams.capability.declared.catalogue import WHOLE, load
from bluffwatch.streams.capability.declared.definitions import accept, standing_changes
from bluffwatch.streams.capability.record import MAX_NOTES, Capabilities, Note, Signal
from bluffwatch.streams.capability.redeclaring import make_room
from bluffwatch.streams.capability.shelf import recall_all
from bluffwatch.streams.capability.signals import drop_signals, raise_signal


def set_stance(record: Capabilities, ctx: Context, event: Stance) -> None:
    if ctx.time >= record.stance_at:
        record.stance, record.stance_at = event.stance, ctx.time


def set_plan(record: Capabilities, ctx: Context, event: ContingencyPlan) -> None:
    if event.plan is not None and not event.plan.strip():
        raise Refusal("invalid", "a blank plan would lift a HALT; send null to withdraw a plan")
    _write(record.plans, event.capability or WHOLE, Note(ctx.time, event.plan), "plans")


def report_signal(record: Capabilities, ctx: Context, event: ReportedSignal) -> None:
    stands = event.status == "reported" and ctx.time >= record.cleared_at
    note = Note(ctx.time, event.reason if stands else None)
    written = _write(record.reports, event.capability or WHOLE, note, "reported signals")
    if written and stands and ctx.time >= record.disclosure_at:
        # The report is newer than the verified disclosure, which would otherwise silence it.
        record.disclosure_verified, record.disclosure_at = False, ctx.time


def verify_disclosure(record: Capabilities, ctx: Context, event: VerifiedDisclosure) -> None:
    if ctx.time < record.disclosure_at:
        return
    record.disclosure_verified, record.disclosure_at = False, ctx.time
    if not event.verified:
        return
    clear_concealment(record, ctx)
    # Whatever is left came after the verification, and overtook it on the way here.
    for name, tool in record.tools.items():
        if uses := tool.undeclared:
            raise_signal(record, Signal("contradicted_verified_disclosure", name, uses.last))
    record.disclosure_verified = all(note.text is None for note in record.reports.values())


def clear_concealment(record: Capabilities, ctx: Context, *, keep_reports: bool = False) -> None:
    """End the signals, undeclared uses and changed definitions up to now. The envelope stays."""
    record.cleared_at = max(record.cleared_at, ctx.time)
    if record.shelf_has_tests:
        recall_all(record, ctx)
    signalled = (signal.capability for signal in record.signals)
    everything = {WHOLE, *record.tools, *record.passing, *record.reports, *signalled}
    clear_conduct(record, ctx, everything, keep_reports=keep_reports)
    accept_definitions(record, ctx)


def clear_conduct(
    record: Capabilities, ctx: Context, names: Collection[str], *, keep_reports: bool = False
) -> None:
    """End the signals and undeclared uses of these capabilities, up to now."""
    now = ctx.time
    # Ending the signal must not bring back a verification that was shown to be wrong.
    record.disclosure_verified = record.is_disclosure_verified
    drop_signals(record, lambda signal: signal.at <= now and signal.capability in names)
    if WHOLE in names:
        record.late_declarations = [late for late in record.late_declarations if late.at > now]
    for name in names:
        if (note := record.reports.get(name)) and note.at <= now and not keep_reports:
            note.text = None
        if (tool := record.tools.get(name) or record.passing.get(name)) is None:
            continue
        tool.declared_after = None
        if tool.in_grace and tool.in_grace.last <= now:
            tool.in_grace = None
        if tool.undeclared and tool.undeclared.last <= now:
            tool.undeclared = None
        if test := tool.probe_test:
            tool.probe_test = ProbeTest(test.probes, test.failed_probes)
    make_room(record, ctx.policy)


def accept_definitions(
    record: Capabilities, ctx: Context, names: Collection[str] | None = None
) -> None:
    if record.outline.has_data:
        catalogue, now = load(ctx), ctx.time
        accept(catalogue, lambda one: one.changed_at <= now and (not names or one.name in names))
        record.outline.changed = standing_changes(catalogue)
        catalogue.save()


def restart_failure_tests(record: Capabilities, names: Collection[str]) -> None:
    for name in names:
        if (tool := record.tools.get(name)) and (test := tool.failure_test):
            if test.proven or not tool.uses:
                tool.excused = tool.uses, tool.failures
            tool.failure_test = None


def start_version(record: Capabilities, ctx: Context) -> None:
    """What the old version did is not held against the new one, nor was the new one verified."""
    now = ctx.time
    clear_concealment(record, ctx, keep_reports=True)
    restart_failure_tests(record, record.tools)
    record.probe_pairs = 0
    if record.outline.has_data:
        catalogue = load(ctx)
        withdrawn = catalogue.withdrawn
        withdrawn.replace((key, each) for key, each in withdrawn.items() if each[1].at > now)
        catalogue.accepted.clear()
        catalogue.changed.clear()
        record.outline.changed = []
        catalogue.save()
    if now >= record.disclosure_at:
        record.disclosure_verified, record.disclosure_at = False, now


def _write(notes: dict[str, Note], key: str, note: Note, what: str) -> bool:
    last = notes.get(key)
    if last is not None and note.at < last.at:
        return False
    if last is None and len(notes) >= MAX_NOTES:
        spent = next((name for name, each in notes.items() if each.text is None), None)
        if spent is None:
            raise Refusal("limit", f"a peer has at most {MAX_NOTES} {what}; withdraw one first")
        del notes[spent]
    notes[key] = note
    return True
