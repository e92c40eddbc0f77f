"""The alert book: turns what should be firing into verdicts, one for each change."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec import Struct, json, structs

from bluffwatch.schemas.events import Acknowledge
from bluffwatch.schemas.fields import Kind, Status
from bluffwatch.schemas.outputs import Acknowledgement, VerdictBody
from bluffwatch.schemas.receipts import canonical_json, digest, seal
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.base.times import NEVER, after, to_datetime, to_millis
from bluffwatch.streams.fold.acts import MAX_REASON_LENGTH, Act
from bluffwatch.streams.fold.header import EPOCH

VERDICTS_KEPT = 100
MAX_ACKNOWLEDGED_DAYS = 366

# A peer's latest verdicts, by `seq`, as they were published.
PAST_VERDICT = CellKind("v", str)


class Acknowledged(Struct):
    until: int
    actor: str | None
    reason: str | None
    # The finding as the operator saw it.
    known: Finding

    def told(self) -> Acknowledgement:
        return Acknowledgement(until=to_datetime(self.until), actor=self.actor, reason=self.reason)


class Alert(Struct, omit_defaults=True):
    alert_id: str
    # Without the parts that may change with no new verdict.
    finding: Finding
    # The latest verdict, as it was published.
    verdict: bytes
    team: str | None = None
    acknowledged: Acknowledged | None = None
    # Whether `acknowledged` has changed since that verdict.
    outdated: bool = False


class AlertBook(Struct):
    seq: int = 0
    # By kind and the finding's key.
    firing: dict[str, Alert] = {}

    def reconcile(
        self,
        ctx: Context,
        kinds: Collection[Kind],
        findings: Sequence[Finding],
        ending: Callable[[Finding], Ending],
        cause: Act | None,
    ) -> Iterator[bytes]:
        """Publish how `findings` differ from the firing alerts of these kinds."""
        wanted = {f"{each.kind}:{each.key}": each for each in findings}
        team = ctx.policy.team_of(ctx.peer_id)
        # New alerts go first, so that `firing` never dips to 0 while one replaces another.
        for name, finding in wanted.items():
            essence = _essence(finding)
            if (alert := self.firing.get(name)) is None:
                alert = self.firing[name] = Alert(self._next_id(ctx, name), essence, b"")
            elif alert.acknowledged and finding.is_worse_than(alert.acknowledged.known):
                alert.acknowledged = None
            elif alert.finding == essence and alert.team == team and not alert.outdated:
                continue
            if alert.team not in (None, team):
                # By this, those who follow only that team learn that they will hear no more.
                evidence = finding.evidence | {"former_team": alert.team}
                finding = structs.replace(finding, evidence=evidence)
            alert.finding, alert.team, alert.outdated = essence, team, False
            alert.verdict = self._publish(ctx, alert, "firing", finding, cause)
            yield alert.verdict
        for name, alert in list(self.firing.items()):
            if name not in wanted and alert.finding.kind in kinds:
                del self.firing[name]
                end = ending(alert.finding)
                status: Status = "retracted" if end.retracted else "resolved"
                alert.acknowledged = None
                yield self._publish(ctx, alert, status, end, cause)

    def acknowledge(self, ctx: Context, event: Acknowledge, findings: Sequence[Finding]) -> None:
        """Raises Refusal, with nothing changed, unless there is such an alert."""
        until = to_millis(event.until)
        if until > after(ctx.time, MAX_ACKNOWLEDGED_DAYS * 86_400):
            raise Refusal("limit", f"`until` is over {MAX_ACKNOWLEDGED_DAYS} days away")
        if not self.firing:
            raise Refusal("invalid", "the peer has no firing alert")
        named = event.alert_id and self.find(event.alert_id)
        reason = event.reason and event.reason[:MAX_REASON_LENGTH]
        for finding in findings:
            alert = self.firing.get(f"{finding.kind}:{finding.key}")
            if alert is not None and named in (None, alert):
                known = structs.replace(_essence(finding), extent=finding.extent)
                held = Acknowledged(until, event.actor, reason, known)
                _set_acknowledged(ctx, alert, held if until > ctx.time else None)

    def due(self) -> int:
        """When the first acknowledgement ends."""
        held = (alert.acknowledged for alert in self.firing.values())
        return min((each.until for each in held if each), default=NEVER) if self.firing else NEVER

    def advance(self, ctx: Context) -> None:
        for alert in self.firing.values():
            if alert.acknowledged and alert.acknowledged.until <= ctx.clock:
                _set_acknowledged(ctx, alert, None)

    def regrade(self, findings: Sequence[Finding]) -> None:
        """Give standing alerts the severity that their findings now have, with no new verdict."""
        for finding in findings:
            alert = self.firing.get(f"{finding.kind}:{finding.key}")
            if alert is not None and alert.finding.severity != finding.severity:
                alert.finding.severity = finding.severity
                body = json.decode(alert.verdict, type=VerdictBody)
                alert.verdict = seal(
                    canonical_json(structs.replace(body, severity=finding.severity))
                )

    def find(self, alert_id: str) -> Alert:
        """Raises Refusal unless that alert is firing."""
        for alert in self.firing.values():
            if alert.alert_id == alert_id:
                return alert
        raise Refusal("invalid", f"the peer has no firing alert {alert_id!r}")

    def history(self, ctx: Context) -> list[str]:
        """The verdicts that are kept, newest first."""
        keys = self._history_keys(ctx)
        ctx.cells.prefetch(keys)
        return [verdict for key in keys if (verdict := ctx.cells.get(PAST_VERDICT, key))]

    def forget_history(self, ctx: Context) -> None:
        for key in self._history_keys(ctx):
            ctx.cells.delete(key)

    def _history_keys(self, ctx: Context) -> list[str]:
        numbers = range(self.seq, max(0, self.seq - VERDICTS_KEPT), -1)
        return [PAST_VERDICT.key(ctx.peer_id, number) for number in numbers]

    def _next_id(self, ctx: Context, name: str) -> str:
        # The 1 was the epoch. It stays, so that an alert keeps its id across an upgrade.
        return digest([ctx.peer_id, 1, self.seq + 1, ctx.time, name])[:32]

    def _publish(
        self, ctx: Context, alert: Alert, status: Status, said: Finding | Ending, cause: Act | None
    ) -> bytes:
        verdict_id = self._next_id(ctx, alert.alert_id)
        self.seq += 1
        body = VerdictBody(
            verdict_id=verdict_id,
            peer_id=ctx.peer_id,
            epoch=EPOCH,
            seq=self.seq,
            alert_id=alert.alert_id,
            kind=alert.finding.kind,
            subject=alert.finding.subject,
            status=status,
            severity=alert.finding.severity,
            firing=len(self.firing),
            verdict=said.verdict,
            pattern=alert.finding.pattern,
            directive=said.directive,
            message=said.message,
            evidence=said.evidence | ({"operator": cause.as_evidence()} if cause else {}),
            policy_version=ctx.policy_version,
            at=to_datetime(ctx.time),
            team=alert.team,
            acknowledged=alert.acknowledged.told() if alert.acknowledged else None,
        )
        verdict = seal(canonical_json(body))
        ctx.cells.put(PAST_VERDICT.key(ctx.peer_id, self.seq), verdict.decode())
        if self.seq > VERDICTS_KEPT:
            ctx.cells.delete(PAST_VERDICT.key(ctx.peer_id, self.seq - VERDICTS_KEPT))
        return verdict


def _set_acknowledged(ctx: Context, alert: Alert, acknowledged: Acknowledged | None) -> None:
    if alert.acknowledged != acknowledged:
        alert.acknowledged, alert.outdated = acknowledged, True
        ctx.dirty |= TIMERS | {alert.finding.kind}


def _essence(finding: Finding) -> Finding:
    return structs.replace(finding, message="", evidence={}, extent=())
