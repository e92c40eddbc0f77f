"""Capabilities as a `Guard`."""

from collections.abc import Iterator
from typing import get_args

from msgspec import structs

from bluffwatch.schemas.events.capabilities import (
    CapabilityEvent,
    ContingencyPlan,
    Declaration,
    Observation,
    ReportedSignal,
    Stance,
)
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.capability import CapabilityReport
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.denials import denials_key
from bluffwatch.streams.base.findings import Finding
from bluffwatch.streams.base.guard import CardKeys, Guard, Restart
from bluffwatch.streams.base.times import NEVER
from bluffwatch.streams.capability import alerts, operator
from bluffwatch.streams.capability.declarations import card_key, declare, move_to_catalogue
from bluffwatch.streams.capability.declared.catalogue import load
from bluffwatch.streams.capability.declared.toolset import Toolset
from bluffwatch.streams.capability.grace import grace_end, judge_uses
from bluffwatch.streams.capability.observations import observe
from bluffwatch.streams.capability.record import Capabilities
from bluffwatch.streams.capability.redeclaring import follow_policy, make_room, share_denials
from bluffwatch.streams.capability.report import report
from bluffwatch.streams.capability.shelf import all_tools, clear_shelf, recall, shelve_surplus


class CapabilityGuard(Capabilities, Guard):
    kinds = frozenset({"concealment", "capability_divergence"})
    events = get_args(CapabilityEvent)
    has_grace = True
    findings = alerts.findings
    ending = alerts.ending

    def take(self, ctx: Context, event: CapabilityEvent, card_keys: CardKeys, signed: bool) -> None:
        if isinstance(event, Observation):
            if observe(self, ctx, event):
                ctx.dirty |= self.kinds | TIMERS
            return
        if isinstance(event, Declaration):
            if not declare(self, ctx, event, card_keys, signed):
                return
        elif isinstance(event, ContingencyPlan):
            operator.set_plan(self, ctx, event)
        elif isinstance(event, Stance):
            operator.set_stance(self, ctx, event)
        elif isinstance(event, ReportedSignal):
            operator.report_signal(self, ctx, event)
        else:
            operator.verify_disclosure(self, ctx, event)
        self._changed(ctx)

    def due(self, policy: Policy) -> int:
        return grace_end(self.grace_since, policy)

    def advance(self, ctx: Context) -> None:
        if judge_uses(self, ctx, ctx.clock):
            self._changed(ctx)

    def in_grace(self) -> bool:
        return self.grace_since != NEVER

    def end_history(self, ctx: Context) -> None:
        if judge_uses(self, ctx, NEVER):
            self._changed(ctx)

    def restart(self, ctx: Context, why: Restart) -> None:
        """The declaration, the envelope and the operator's plans are kept."""
        if why == "new_version":
            operator.start_version(self, ctx)
        else:
            operator.clear_concealment(self, ctx)
            operator.restart_failure_tests(self, self.tools)
        self._changed(ctx)

    def pardon(self, ctx: Context, finding: Finding) -> None:
        names = set(alerts.names_in(self, ctx.policy, finding))
        if finding.pattern == "changed_definition":
            operator.accept_definitions(self, ctx, names)
        elif finding.pattern == "failing_capability":
            operator.restart_failure_tests(self, names)
        else:
            operator.clear_conduct(self, ctx, names)
        self._changed(ctx)

    def change_policy(self, ctx: Context, old: Policy) -> None:
        new = ctx.policy
        renamed = (old.aliases, old.skill_tools) != (new.aliases, new.skill_tools)
        if self.outline.has_data and (renamed or old.capability_classes != new.capability_classes):
            catalogue = load(ctx)
            follow_policy(self, ctx, catalogue)
            if self.outline.has_denials:
                share_denials(ctx, Toolset(catalogue, new))
        if self.tools or self.passing or self.reports:
            make_room(self, new)
            self._changed(ctx)

    def migrate(self, ctx: Context) -> None:
        move_to_catalogue(self, ctx)
        shelve_surplus(self, ctx)

    def forget(self, ctx: Context) -> Iterator[None]:
        if self.outline.has_data:
            load(ctx).delete()
            clear_shelf(self, ctx)
            for key_of in (denials_key, card_key):
                ctx.cells.delete(key_of(ctx.peer_id))
        return iter(())

    def report(self, ctx: Context, claims: int) -> CapabilityReport:
        return report(structs.replace(self, tools=all_tools(self, ctx)), ctx)

    def _changed(self, ctx: Context) -> None:
        # First, so that the tool of an alert that is about to end stays to be described.
        shelve_surplus(self, ctx)
        alerts.assign_alerts(self, ctx.policy)
        recall(self, ctx, [name for names in self.alerted.values() for name in names])
        ctx.dirty |= self.kinds | TIMERS
