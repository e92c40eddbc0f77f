"""The endpoints to notify, from a TOML file or from flags."""

import os
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import httpx
import msgspec

from bluffwatch.schemas.fields import Kind, Severity
from bluffwatch.schemas.policy import MAX_TEAMS
from bluffwatch.transport.settings import BadSetting, read_toml
from bluffwatch.workers.console.logs import hide

Format = Literal["standard", "slack", "pagerduty"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
KINDS: tuple[Kind, ...] = get_args(Kind)
MAX_ENDPOINTS = 100
PAGERDUTY_URL = "https://events.pagerduty.com/v2/enqueue"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_ROUTING_KEY = re.compile(r"[A-Za-z0-9]{32}")
# Slack takes one message a second on a hook, and PagerDuty 120 events a minute on a key.
_SPACING_SECONDS = {"slack": 1.0, "pagerduty": 0.5}
_LEAST_SECRET_BYTES = 24
_MAKE_A_SECRET = "make one with `bluffwatch notify --new-secret`"


@dataclass(frozen=True, slots=True)
class Deployment:
    """What tells a message's reader where it comes from, and where to look next."""

    name: str | None = None
    dashboard_url: str | None = None
    runbook_url: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not (self.name.isprintable() and len(self.name) <= 100):
            raise BadSetting("--deployment is a name of up to 100 characters")
        for flag, url in (("dashboard", self.dashboard_url), ("runbook", self.runbook_url)):
            if url is not None and not (_is_url(url) and not httpx.URL(url).userinfo):
                raise BadSetting(f"--{flag}-url must begin with https:// or http://, with no login")


@dataclass(frozen=True, slots=True)
class Endpoint:
    """The name is its identity: its queue and position outlive a change of URL."""

    name: str
    # A Slack-style URL is itself the credential.
    url: str = field(repr=False)
    format: Format = "standard"
    secrets: tuple[bytes, ...] = field(default=(), repr=False)
    kinds: tuple[Kind, ...] = KINDS
    min_severity: Severity = "info"
    history: bool = False
    timeout_seconds: float = 15
    routing_key: str = field(default="", repr=False)
    deployment: Deployment = Deployment()
    # Empty for the whole fleet. "" stands for the peers that are in no team.
    teams: tuple[str, ...] = ()
    acknowledgements: bool = False

    @property
    def is_for_people(self) -> bool:
        return self.format != "standard"

    @property
    def spacing_seconds(self) -> float:
        return _SPACING_SECONDS.get(self.format, 0)

    def serves(self, team: str | None) -> bool:
        return not self.teams or (team or "") in self.teams

    def wants(self, kind: str, severity: str) -> bool:
        below = SEVERITIES[: SEVERITIES.index(self.min_severity)]
        # A kind from a later release passes unless the kinds have been narrowed.
        return severity not in below and (kind in self.kinds or self.kinds == KINDS)

    @property
    def url_digest(self) -> str:
        return sha256(self.url.encode()).hexdigest()


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    url: str | None = None
    url_file: str | None = None
    url_env: str | None = None
    secret: str | None = None
    secret_file: str | None = None
    secret_env: str | None = None
    routing_key: str | None = None
    routing_key_file: str | None = None
    routing_key_env: str | None = None
    format: Format = "standard"
    kinds: Annotated[tuple[Kind, ...], msgspec.Meta(min_length=1)] = KINDS
    teams: Annotated[tuple[str, ...], msgspec.Meta(min_length=1, max_length=MAX_TEAMS)] = ()
    acknowledgements: bool | None = None
    min_severity: Severity | None = None
    history: bool = False
    timeout_seconds: Annotated[float, msgspec.Meta(gt=0, le=120)] = 15


def read_endpoints(path: Path) -> list[Endpoint]:
    """The `[endpoints.NAME]` tables of a file. Paths in it are relative to the file."""
    document = read_toml(path)
    tables = document.pop("endpoints", {})
    if document or not isinstance(tables, dict):
        raise BadSetting(f"{path}: each endpoint is a table named [endpoints.NAME]")
    if len(tables) > MAX_ENDPOINTS:
        raise BadSetting(f"{path} has {len(tables)} endpoints, and the limit is {MAX_ENDPOINTS}")
    try:
        return [endpoint_of(name, table, path.parent) for name, table in tables.items()]
    except BadSetting as error:
        raise BadSetting(f"{path}: {error}") from None


def endpoint_of(name: str, table: Mapping[str, Any], folder: Path = Path()) -> Endpoint:
    """Raises BadSetting, whose message never holds the URL or a secret."""
    if not _NAME.fullmatch(name):
        raise BadSetting("an endpoint's name is up to 64 letters, digits, _ and -")
    try:
        entry = msgspec.convert(table, _Entry)
        pages = entry.format == "pagerduty"
        url = _given(entry, "url", folder)
        url = PAGERDUTY_URL if pages and not url else _checked_url(url)
        hide(routing_key := _given(entry, "routing_key", folder))
        if pages and not _ROUTING_KEY.fullmatch(routing_key):
            raise BadSetting("it needs a routing_key: the integration's 32 letters and digits")
        if routing_key and not pages:
            raise BadSetting('a routing_key needs format = "pagerduty"')
        secrets = tuple(map(_secret_bytes, _given(entry, "secret", folder).split()))
        if entry.format == "standard" and not secrets:
            raise BadSetting(f"it needs a secret to sign with: {_MAKE_A_SECRET}")
    except (msgspec.ValidationError, BadSetting) as error:
        raise BadSetting(f"endpoint {name}: {error}") from None
    return Endpoint(
        name,
        url,
        entry.format,
        secrets,
        entry.kinds,
        entry.min_severity or ("critical" if pages else "info"),
        entry.history,
        entry.timeout_seconds,
        routing_key,
        teams=entry.teams,
        acknowledgements=(
            entry.format != "standard" if entry.acknowledgements is None else entry.acknowledgements
        ),
    )


def _given(entry: _Entry, name: str, folder: Path) -> str:
    value, file, variable = (getattr(entry, name + way) for way in ("", "_file", "_env"))
    if sum(each is not None for each in (value, file, variable)) > 1:
        raise BadSetting(f"give only one of {name}, {name}_file and {name}_env")
    if file is not None:
        try:
            value = (folder / file).read_text(encoding="utf-8-sig")
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", "it is not UTF-8")
            raise BadSetting(f"cannot read its {name}_file: {reason}") from None
    if variable is not None and not (value := os.environ.get(variable)):
        raise BadSetting(f"the variable that its {name}_env names is not set")
    return (value or "").strip()


def _checked_url(text: str) -> str:
    hide(text if len(text) > len("https://") else None)
    if not _is_url(text):
        raise BadSetting("it needs a url that begins with https:// or http://")
    return text


def _is_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        return False
    usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536
    return bool(usable) and not any(char.isspace() for char in text)


def _secret_bytes(text: str) -> bytes:
    encoded = text.removeprefix("whsec_")
    try:
        secret = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        secret = b""
    if len(secret) < _LEAST_SECRET_BYTES:
        raise BadSetting(
            f"a secret is whsec_ and at least {_LEAST_SECRET_BYTES} bytes in base64: "
            f"{_MAKE_A_SECRET}"
        )
    hide(encoded)
    return secret
