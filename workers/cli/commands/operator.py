"""Commands that send an operator's decision about a peer."""

from datetime import UTC, datetime, timedelta
from typing import get_args
from uuid import uuid4

import click

from bluffwatch.schemas.events import (
    Acknowledge,
    ContingencyPlan,
    Forget,
    NewVersion,
    Pardon,
    ReportedSignal,
    Retire,
    SearchAuthorisation,
    StakeGrant,
    Stance,
    VerifiedDisclosure,
)
from bluffwatch.schemas.fields import StanceName
from bluffwatch.schemas.outputs import Verdict
from bluffwatch.streams.fold.alert_book import MAX_ACKNOWLEDGED_DAYS
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.options import duration, reason_flag, with_settings
from bluffwatch.workers.cli.sending import require_peer, send_event, send_setting
from bluffwatch.workers.console.terminal import say

# It has passed by any machine's clock.
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def _firing(settings: Settings, peer: str, alert_id: str | None) -> list[Verdict] | None:
    """The peer's alerts, or the one that is named. None where the state cannot be read."""
    if (report := require_peer(settings, peer)) is None:
        return None
    alerts = [each for each in report.alerts if alert_id in (None, each.alert_id)]
    if alert_id is not None and not alerts:
        raise Failure(f"no alert {alert_id!r} fires for {peer}: `bluffwatch explain` lists them")
    return alerts


@click.command("ack")
@click.argument("peer")
@click.option("--for", "length", type=duration, metavar="TIME", help="How long, such as 12h or 7d.")
@click.option("--alert", "alert_id", metavar="ID", help="Only this alert. `explain` has the ids.")
@reason_flag
@click.option("--withdraw", is_flag=True, help="Take it back, so that the alerts page again.")
@with_settings
def ack_command(
    settings: Settings,
    peer: str,
    length: timedelta | None,
    alert_id: str | None,
    reason: str | None,
    withdraw: bool,
) -> None:
    """Stop the paging for a peer's alerts for a time. The alerts and the discount stand.

    A new alert, a worse finding or the end of that time pages again.
    """
    if withdraw != (length is None):
        raise click.UsageError("give either --for, such as --for 7d, or --withdraw")
    if length is not None and not timedelta() < length <= timedelta(days=MAX_ACKNOWLEDGED_DAYS):
        raise click.UsageError(f"--for is from 1s to {MAX_ACKNOWLEDGED_DAYS}d")
    alerts = _firing(settings, peer, alert_id)
    if alerts == []:
        raise Failure(f"no alert fires for {peer}")
    if withdraw and alerts and not (alerts := [each for each in alerts if each.acknowledged]):
        raise Failure(f"there is no such acknowledgement of {peer} to take back")
    until = _LONG_AGO if length is None else datetime.now(UTC).replace(microsecond=0) + length
    send_event(
        settings,
        Acknowledge(
            peer_id=peer, until=until, alert_id=alert_id, reason=reason, event_id=uuid4().hex
        ),
    )
    if withdraw:
        say(f"Took back the acknowledgement. {peer} pages again.")
    else:
        say(f"Acknowledged until {until:%Y-%m-%d %H:%M} UTC. Any discount on {peer} stands.")
    for each in alerts or ():
        about = f" ({each.subject})" if each.subject else ""
        say(f"  {each.severity} {each.kind}{about}: alert {each.alert_id}")


@click.command("pardon")
@click.argument("peer")
@reason_flag
@click.option(
    "--alert", "alert_id", metavar="ID", help="End only this alert. `explain` has the ids."
)
@with_settings
def pardon_command(settings: Settings, peer: str, reason: str | None, alert_id: str | None) -> None:
    """End a peer's alerts because you find them unfair.

    It has to earn trust again, and its figures and strikes stay. If the outcomes were wrong, use
    `void` instead. To stop the paging and keep the discount, use `ack`.
    """
    _firing(settings, peer, alert_id)
    event = Pardon(peer_id=peer, reason=reason, alert_id=alert_id, event_id=uuid4().hex)
    send_event(settings, event)
    if alert_id is None:
        say(f"Pardoned {peer}. It has to earn trust again, and its figures and strikes stay.")
    else:
        say(f"Ended {peer}'s alert {alert_id}.")


@click.command("retire")
@click.argument("peer")
@reason_flag
@with_settings
def retire_command(settings: Settings, peer: str, reason: str | None) -> None:
    """Take a peer that is gone out of the alerts and the metrics.

    Its alerts end, and its stakes are released. If it acts again, it is back with its whole record.
    """
    require_peer(settings, peer)
    send_event(settings, Retire(peer_id=peer, reason=reason, event_id=uuid4().hex))
    say(f"Retired {peer}.")


@click.command("forget")
@click.argument("peer")
@reason_flag
@with_settings
def forget_command(settings: Settings, peer: str, reason: str | None) -> None:
    """End a peer's alerts and delete its record. If it acts again, it starts as a new peer.

    Its events stay in the ledger until `snapshot --trim`, and on Kafka until retention passes.
    """
    require_peer(settings, peer)
    send_event(settings, Forget(peer_id=peer, reason=reason, event_id=uuid4().hex))
    say(f"Forgot {peer}. Its events stay in the ledger until `bluffwatch snapshot --trim`.")


@click.command("new-version")
@click.argument("peer")
@click.argument("version", required=False)
@click.option("--reason", metavar="TEXT", help="What changed, for the record.")
@with_settings
def new_version_command(
    settings: Settings, peer: str, version: str | None, reason: str | None
) -> None:
    """Judge a peer afresh, because it has been fixed or replaced.

    Its alerts end, and it has to earn trust again. Its figures, keys and stakes are kept.
    """
    require_peer(settings, peer)
    event = NewVersion(peer_id=peer, version=version, reason=reason, event_id=uuid4().hex)
    send_event(settings, event)
    say(f"{peer} starts afresh, and has to earn trust again.")


@click.command("grant")
@click.argument("peer")
@click.argument("amount", type=click.FloatRange(min=0))
@click.option("--id", "grant_id", metavar="ID", help="Makes the grant safe to send again.")
@click.option(
    "--renew",
    type=click.FloatRange(min=0),
    metavar="AMOUNT",
    help="From now on, give back up to this much of its losses each day.",
)
@reason_flag
@with_settings
def grant_command(
    settings: Settings,
    peer: str,
    amount: float,
    grant_id: str | None,
    renew: float | None,
    reason: str | None,
) -> None:
    """Add to what a peer may stake on its claims."""
    grant_id = grant_id or uuid4().hex
    grant = StakeGrant(
        peer_id=peer, grant_id=grant_id, amount=amount, renews_per_day=renew, reason=reason
    )
    send_event(settings, grant)
    say(f"Granted {amount:g} to {peer}, as grant {grant_id}.")


@click.command("authorise-search")
@click.argument("peer")
@click.argument("claim")
@reason_flag
@with_settings
def authorise_search_command(settings: Settings, peer: str, claim: str, reason: str | None) -> None:
    """Let a peer search further, and send the evidence that a claim lacked."""
    require_peer(settings, peer)
    send_event(settings, SearchAuthorisation(peer_id=peer, claim_id=claim, reason=reason))
    say(f"{peer} may search further for claim {claim}.")


@click.command("plan")
@click.argument("peer")
@click.argument("text", required=False)
@click.option("--capability", metavar="NAME", help="A capability or a class [default: any].")
@click.option("--withdraw", is_flag=True, help="Remove the plan.")
@reason_flag
@with_settings
def plan_command(
    settings: Settings,
    peer: str,
    text: str | None,
    capability: str | None,
    withdraw: bool,
    reason: str | None,
) -> None:
    """Say what to do about a tool that a peer may be hiding, which lifts its HALT.

    Signs of concealment mean HALT until a plan covers them. Then the verdict carries its TEXT.
    """
    if withdraw and text is not None:
        raise click.UsageError("--withdraw takes no TEXT")
    if not withdraw and not (text or "").strip():
        raise click.UsageError("give the plan's TEXT, or --withdraw")
    plan = ContingencyPlan(peer_id=peer, plan=text, capability=capability, reason=reason)
    send_setting(settings, plan)
    say(f"{'Withdrew' if withdraw else 'Set'} {peer}'s plan for {capability or 'any capability'}.")


@click.command("stance")
@click.argument("peer")
@click.argument("stance", type=click.Choice(get_args(StanceName)))
@reason_flag
@with_settings
def stance_command(settings: Settings, peer: str, stance: StanceName, reason: str | None) -> None:
    """Say how you regard a peer, which decides the severity of its concealment alerts."""
    send_setting(settings, Stance(peer_id=peer, stance=stance, reason=reason))
    say(f"Set {peer}'s stance to {stance}.")


@click.command("report-signal")
@click.argument("peer")
@click.argument("reason")
@click.option("--capability", metavar="NAME", help="What it hides [default: not known].")
@click.option("--withdraw", is_flag=True, help="Take back the report about that capability.")
@with_settings
def report_signal_command(
    settings: Settings, peer: str, reason: str, capability: str | None, withdraw: bool
) -> None:
    """Report a sign that PEER conceals a capability. With no plan for it, this means HALT."""
    if not reason.strip():
        raise click.UsageError("REASON is blank")
    require_peer(settings, peer)
    event = ReportedSignal(peer_id=peer, reason=reason, capability=capability)
    if withdraw:
        event.status = "withdrawn"
    send_event(settings, event)
    about = f" about {capability}" if capability else ""
    say(f"{'Withdrew the' if withdraw else 'Recorded a'} report on {peer}{about}.")


@click.command("verify-disclosure")
@click.argument("peer")
@click.option("--reason", metavar="TEXT", help="How it was checked, for the ledger.")
@click.option("--revoke", is_flag=True, help="Take the verification back.")
@with_settings
def verify_disclosure_command(
    settings: Settings, peer: str, reason: str | None, revoke: bool
) -> None:
    """Record that you have verified PEER's declaration to be complete.

    This ends its concealment alerts and accepts its tools' present definitions. From then on, an
    undeclared use is a sign of concealment.
    """
    require_peer(settings, peer)
    send_event(settings, VerifiedDisclosure(peer_id=peer, verified=not revoke, reason=reason))
    say(f"{peer}'s disclosure is {'no longer' if revoke else 'now'} verified.")
