"""Commands for signing keys and bearer tokens."""

import os
from pathlib import Path
from typing import Literal, get_args
from uuid import uuid4

import click
from msgspec import structs

from bluffwatch.schemas.events import Key
from bluffwatch.schemas.fields import ResolverKind
from bluffwatch.schemas.http import Health, Role
from bluffwatch.schemas.limits import MAX_ID_LENGTH
from bluffwatch.schemas.policy import MAX_TEAMS
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.api import tokens
from bluffwatch.workers.backend.roles import BOUND_ROLES, RESOLVING_ROLES
from bluffwatch.workers.cli.options import reason_flag, with_settings
from bluffwatch.workers.cli.sending import send_event
from bluffwatch.workers.console.terminal import note, say, say_json, say_table
from bluffwatch.workers.embedded.folder import make_folder, read_address
from bluffwatch.workers.open import runtime_of

_card = click.option("--card", is_flag=True, help="A key for A2A agent cards, not for events.")


def _use(card: bool) -> Literal["events", "card"]:
    return "card" if card else "events"


@click.group("key")
def key_command() -> None:
    """Make, register and revoke the keys of peers, resolvers and observers."""


@key_command.command("generate")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def generate_key(file: Path) -> None:
    """Write a new Ed25519 private key to FILE, and its public key to FILE.pub."""
    from bluffwatch.workers.cli.key_files import new_key_pair

    private, public = new_key_pair()
    with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as secret:
        secret.write(private)
    Path(f"{file}.pub").write_bytes(public)
    say(f"Give {file} to the signer alone. Register {file}.pub with `bluffwatch key add`.")


@key_command.command("add")
@click.argument("subject")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--id", "key_id", metavar="ID", help="Its name; for cards, the signature's `kid`.")
@_card
@reason_flag
@with_settings
def add_key(
    settings: Settings, subject: str, file: Path, key_id: str | None, card: bool, reason: str | None
) -> None:
    """Register a public key, in PEM or as a JWK. From then on SUBJECT must sign its events."""
    from bluffwatch.workers.cli.key_files import read_public_key

    jwk, own_id = read_public_key(file)
    key_id = key_id or own_id
    event = Key(subject_id=subject, key_id=key_id, use=_use(card), jwk=jwk, reason=reason)
    event.event_id = uuid4().hex
    send_event(settings, event)
    say(f"Registered key {key_id} for {subject}.")


# A key's id is in base64url, so it may begin with a dash and hold an "h".
@key_command.command(
    "revoke", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("subject")
@click.argument("key_id")
@_card
@reason_flag
@with_settings
def revoke_key(
    settings: Settings, subject: str, key_id: str, card: bool, reason: str | None
) -> None:
    """Revoke a key. To rotate, add the new one first: SUBJECT must go on signing."""
    event = Key(subject_id=subject, key_id=key_id, use=_use(card), revoked=True, reason=reason)
    event.event_id = uuid4().hex
    send_event(settings, event)
    say(f"Revoked key {key_id} of {subject}.")


_file_option = click.option(
    "--tokens",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="BLUFFWATCH_TOKENS",
    help="The tokens file [default: tokens.json in the data folder].",
)


def _tokens_path(settings: Settings, file: Path | None) -> Path:
    return file or settings.data_folder / tokens.FILE_NAME


@click.group("token")
def token_command() -> None:
    """Create, list and revoke the server's bearer tokens. A running server sees changes at once."""


@token_command.command("create")
@click.option(
    "--role", type=click.Choice(get_args(Role)), required=True, help="What it may send and read."
)
@click.option(
    "--id", "subject_id", metavar="ID", help="Whom it speaks as. Readers and operators have none."
)
@click.option(
    "--kind",
    type=click.Choice(get_args(ResolverKind)),
    help="What a resolver or reviewer is. Its resolutions cannot say otherwise.",
)
@click.option(
    "--team",
    "teams",
    multiple=True,
    metavar="NAME",
    help="Reach only this team's peers; repeatable.",
)
@click.option(
    "--name", metavar="TEXT", help="Whose it is. An operator's acts are recorded under it."
)
@_file_option
@with_settings
def create_token(
    settings: Settings,
    role: Role,
    subject_id: str | None,
    kind: ResolverKind | None,
    teams: tuple[str, ...],
    name: str | None,
    file: Path | None,
) -> None:
    """Print a new token. From the first one on, the server requires tokens."""
    if role in BOUND_ROLES and not subject_id:
        raise BadSetting(f"the role {role} speaks as one subject: name it with --id")
    if role not in BOUND_ROLES and subject_id is not None:
        raise BadSetting(f"the role {role} is bound to no id: use --name for a note")
    if kind and role not in RESOLVING_ROLES:
        raise BadSetting(f"the role {role} resolves nothing, so it takes no --kind")
    for text in filter(None, (subject_id, name)):
        if len(text) > MAX_ID_LENGTH or text.encode(errors="replace").decode() != text:
            raise BadSetting(f"--id and --name must be UTF-8, within {MAX_ID_LENGTH} characters")
    if len(teams) > MAX_TEAMS:
        raise BadSetting(f"a token may have at most {MAX_TEAMS} teams")
    if not all(0 < len(team) <= MAX_ID_LENGTH and team.isprintable() for team in teams):
        raise BadSetting(f"a team's name is printable, and has 1 to {MAX_ID_LENGTH} characters")
    if file is None:
        make_folder(settings.data_folder)
    path = _tokens_path(settings, file)
    token, secret = tokens.create_token(path, role, subject_id, name, kind, teams)
    note(f"Token {token.token_id} is shown only now: {path} keeps its hash.")
    say(secret)


@token_command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_file_option
@with_settings
def list_token(settings: Settings, as_json: bool, file: Path | None) -> None:
    """List the tokens, without their secrets."""
    path = _tokens_path(settings, file)
    found = tokens.read_tokens(path) if file or path.exists() else []
    hidden = ("sha256", "cursor_key")
    rows = [{k: v for k, v in structs.asdict(each).items() if k not in hidden} for each in found]
    if as_json:
        say_json({"tokens": rows})
    elif rows:
        cells = [list((row | {"teams": ", ".join(row["teams"]) or None}).values()) for row in rows]
        say_table(["token", "role", "id", "name", "created", "kind", "teams"], cells)
    else:
        note(f"There are no tokens in {path}.")


@token_command.command("revoke")
@click.argument("token_id", metavar="TOKEN")
@_file_option
@with_settings
def revoke_token(settings: Settings, token_id: str, file: Path | None) -> None:
    """Revoke a token, by its id or by itself. Revoking the last one does not open the server."""
    token = tokens.revoke_token(_tokens_path(settings, file), token_id)
    note(f"Revoked token {token.token_id} ({token.role}).")


@click.command("dashboard")
@with_settings
def dashboard_command(settings: Settings) -> None:
    """Print a link that opens the embedded server's dashboard, signed in.

    Whoever has the link is the operator until that server stops.
    """
    from bluffwatch.workers.remote.backend import RemoteBackend

    address = read_address(settings.data_folder)
    if address is None and runtime_of(settings) != "embedded":
        raise Failure(
            "only an embedded server gives such a link, beside its data folder: open your "
            "server's address, and sign in with a token from `bluffwatch token create`"
        )
    if address is None:
        raise Failure(f"no server runs on {settings.data_folder}: start `bluffwatch serve`")
    # A killed server leaves its address behind.
    with RemoteBackend.on_this_machine(address) as server:
        server.get("/healthz", Health)
    say(address.dashboard)
