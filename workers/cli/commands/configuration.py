"""Commands for the policy, the settings and the schemas."""

from dataclasses import fields
from pathlib import Path
from uuid import uuid4

import click
from msgspec import json, structs

from bluffwatch.schemas.documents import documents
from bluffwatch.schemas.policy import Policy, policy_version
from bluffwatch.schemas.reports.peers import ActivePolicy
from bluffwatch.streams.base.safeguards import keep_safeguards
from bluffwatch.streams.calibration.policy_changes import weakenings
from bluffwatch.streams.evidence.briefing import briefing
from bluffwatch.transport.errors import Failure, Unavailable
from bluffwatch.transport.settings import SECRETS, Settings
from bluffwatch.workers.backend.policy_file import policy_toml, read_change, read_policy
from bluffwatch.workers.cli.options import reason_flag, with_settings
from bluffwatch.workers.cli.sending import send_event
from bluffwatch.workers.console.own_record import own_record
from bluffwatch.workers.console.terminal import note, say, say_json, say_table
from bluffwatch.workers.open import connect, is_configured, is_kafka_only


@click.group("policy")
def policy_command() -> None:
    """Check, show and apply the policy."""


def _policy_file(settings: Settings, file: str | None) -> str:
    if named := file or settings.policy:
        return named
    raise click.UsageError("name the policy's FILE")


@policy_command.command("check")
@click.argument("file", required=False)
@with_settings
def check_policy(settings: Settings, file: str | None) -> None:
    """Check a policy file, and say how it differs from the defaults."""
    file = _policy_file(settings, file)
    policy = read_policy(file)
    say(f"{file} is valid. Its version is {policy_version(policy)}.")
    _show_changes(Policy(), policy)


@policy_command.command("show")
@click.argument("file", required=False)
@click.option("--defaults", is_flag=True, help="Show the default policy.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of TOML.")
@with_settings
def show_policy(settings: Settings, file: str | None, defaults: bool, as_json: bool) -> None:
    """Print a policy as commented TOML: FILE's, else the one in force, else the defaults."""
    if file:
        policy = read_policy(file)
    elif defaults:
        policy = Policy()
    elif is_configured(settings):
        policy = _in_force(settings)
    else:
        policy = read_policy(settings.policy) if settings.policy else Policy()
    if as_json:
        say_json(ActivePolicy(version=policy_version(policy), policy=policy))
    else:
        for line in policy_toml(policy).splitlines():
            say(line)


@policy_command.command("apply")
@click.argument("file", required=False)
@click.option(
    "--accept-weaker-guarantee",
    "accepted",
    is_flag=True,
    help="Apply it even if it promises honest peers less.",
)
@reason_flag
@with_settings
def apply_policy(settings: Settings, file: str | None, accepted: bool, reason: str | None) -> None:
    """Put a policy in force, with no restart.

    Settings that it leaves out take their defaults, unless that would loosen a safeguard.
    """
    change = read_change(_policy_file(settings, file))
    old = _baseline(settings)
    policy = keep_safeguards(old, change.policy, change.left_out)
    weakens = _show_changes(old, policy)
    for name in change.left_out:
        if (kept := getattr(policy, name)) != getattr(change.policy, name):
            say(f"  {name} stays {json.encode(kept).decode()}: name it in the file to loosen it")
    if weakens and not accepted:
        raise Failure("not applied, since it weakens the guarantee: add --accept-weaker-guarantee")
    send_event(
        settings, structs.replace(change, policy=policy, reason=reason, event_id=uuid4().hex)
    )
    say(f"Applied policy {policy_version(policy)}.")


def _in_force(settings: Settings) -> Policy:
    with connect(settings) as backend, backend.fleet() as fleet:
        return fleet.policy().policy


def _baseline(settings: Settings) -> Policy:
    if is_kafka_only(settings):
        reason = "there is no --redis to read the policy in force from"
    else:
        try:
            return _in_force(settings)
        except Unavailable as error:
            if settings.url or not settings.kafka:
                raise
            reason = str(error)
    note(f"Comparing with the defaults, since {reason}.")
    return Policy()


def _show_changes(old: Policy, new: Policy) -> bool:
    """True if the change weakens the guarantee."""
    for name, value in structs.asdict(new).items():
        if value != (was := getattr(old, name)):
            say(f"  {name}: {json.encode(was).decode()} -> {json.encode(value).decode()}")
    weaker = weakenings(old, new)
    for sentence in weaker:
        note(f"warning: {sentence}", "yellow")
    return bool(weaker)


@click.command("briefing")
@click.option("--peer", metavar="ID", help="Print this agent's own record instead.")
@with_settings
def briefing_command(settings: Settings, peer: str | None) -> None:
    """Print a short text for agents' prompts, with the thresholds of --policy.

    With --peer it prints a few lines on how that agent's claims have turned out. The agent's own
    token is enough for that.
    """
    if peer is None:
        click.echo(
            briefing(read_policy(settings.policy) if settings.policy else Policy()), nl=False
        )
        return
    with connect(settings) as backend, backend.fleet() as fleet:
        report = fleet.peer(peer)
    if report is None:
        note(f"No peer {peer!r} is known yet.")
    click.echo("\n".join(own_record(report)))


@click.command("settings")
@with_settings
def settings_command(settings: Settings) -> None:
    """List every setting, with the value that it has here."""
    rows = []
    for each in fields(Settings):
        value = getattr(settings, each.name)
        shown = "(hidden)" if value and each.name in SECRETS else value
        rows.append([each.name, shown, each.metadata["about"]])
    say_table(["setting", "value", "meaning"], rows)
    say()
    say(
        "Each is a flag (--log-level), a variable (BLUFFWATCH_LOG_LEVEL) or a key in the TOML file."
    )
    say(f"With _file after its name, each of these is read from a file: {', '.join(SECRETS)}.")


_NAMES = ("event", "assessment", "verdict", "rejection", "policy", "peers", "asyncapi")


@click.command("schema")
@click.argument("name", type=click.Choice(_NAMES), default="event")
@click.option(
    "--write",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write them all to this folder instead.",
)
def schema_command(name: str, folder: Path | None) -> None:
    """Print the JSON Schema of events or outputs, or the AsyncAPI document."""
    if folder is None:
        say_json(documents()[name])
        return
    folder.mkdir(parents=True, exist_ok=True)
    for each, document in documents().items():
        (folder / f"{each}.json").write_bytes(json.format(json.encode(document)) + b"\n")
