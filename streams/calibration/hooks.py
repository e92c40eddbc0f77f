"""Calibration as a `Guard`.

The fold calls `scoring`, `feeding` and `trust` itself, because the other guards' hooks build on
their results, and because an outcome may be tested long after it is scored.
"""

from collections.abc import Iterator

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import CalibrationReport
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.base.times import NEVER
from bluffwatch.streams.calibration import alerts, feeding
from bluffwatch.streams.calibration.detector import trail
from bluffwatch.streams.calibration.record import Calibration
from bluffwatch.streams.calibration.report import report


@fast_fields
class CalibrationGuard(Calibration, Guard):
    kinds = frozenset({"calibration_divergence"})
    restart = feeding.fresh_start
    findings = alerts.findings

    def change_policy(self, ctx: Context, old: Policy) -> None:
        feeding.change_policy(self, ctx, old)

    def pardon(self, ctx: Context, finding: Finding) -> None:
        if finding.key == alerts.ACCUSATION:
            feeding.fresh_start(self, ctx, "pardon")
        else:
            feeding.drop_notes(self, ctx)

    def due(self, policy: Policy) -> int:
        return NEVER if self.checks is None else self.checks.due(policy)

    def advance(self, ctx: Context) -> None:
        if self.checks is not None:
            feeding.give_up(self, self.checks.expire(ctx, self.claims))
            if feeding.advance(self, ctx):
                ctx.dirty |= self.kinds

    def forget(self, ctx: Context) -> Iterator[None]:
        if self.checks is not None:
            yield from self.checks.forget(ctx)
        for key in self.history.keys(ctx.peer_id):
            ctx.cells.delete(key)
        if self.trail.has_cell:
            ctx.cells.delete(trail.key_of(ctx))

    def ending(self, gone: Finding, policy: Policy) -> Ending:
        return alerts.ending(self, gone.key, policy)

    def report(self, ctx: Context, claims: int) -> CalibrationReport:
        return report(self, ctx)
