"""Settings shared by all commands: from flags, then BLUFFWATCH_* variables, then a TOML file."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from bluffwatch.transport.errors import Failure
from bluffwatch.transport.text import encoding_of

DEFAULT_FILE = Path("bluffwatch.toml")
DEFAULT_DATA = Path(".bluffwatch")
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}")
_REPLICAS = re.compile(r"[1-9][0-9]?|100")


class BadSetting(Failure):
    """A setting is wrong or missing, which is bad usage."""


def _setting(about: str, metavar: str, default: str | None = None, *, secret: bool = False) -> Any:
    metadata = {"about": about, "metavar": metavar, "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True, slots=True)
class Settings:
    """A secret can also be read from a file: add `_file` to its name."""

    kafka: str | None = _setting("Kafka brokers, separated by commas.", "HOST:PORT")
    redis: str | None = _setting(
        "Redis, as redis://, rediss://, unix:// or redis+sentinel://.", "URL", secret=True
    )
    prefix: str = _setting("Prefix of topics, groups and keys.", "NAME", "bluffwatch")
    policy: str | None = _setting("Policy file, in TOML.", "FILE")
    url: str | None = _setting("A bluffwatch server, to use instead of Kafka and Redis.", "URL")
    token: str | None = _setting("Bearer token for that server.", "TOKEN", secret=True)
    data: str | None = _setting(f"The embedded server's folder [default: {DEFAULT_DATA}].", "DIR")
    actor: str | None = _setting("Who acts, where no token says [default: your login].", "NAME")
    replication: str | None = _setting("Replicas of new topics [default: the brokers'].", "N")
    kafka_security_protocol: str | None = _setting(
        "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.", "NAME"
    )
    kafka_sasl_mechanism: str | None = _setting(
        "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.", "NAME"
    )
    kafka_username: str | None = _setting("SASL user, or OAuth client id.", "NAME")
    kafka_password: str | None = _setting(
        "SASL password, or OAuth client secret.", "TEXT", secret=True
    )
    kafka_oauth_url: str | None = _setting("OAuth token endpoint, for client credentials.", "URL")
    kafka_oauth_scope: str | None = _setting("The scope to ask it for.", "TEXT")
    kafka_oauth_provider: str | None = _setting(
        "Or a Python function that returns a token.", "MODULE:NAME"
    )
    kafka_oauth_extensions: str | None = _setting("SASL extensions to send.", "NAME=VALUE,...")
    kafka_ca_file: str | None = _setting("Certificates that vouch for the brokers.", "FILE")
    kafka_cert_file: str | None = _setting("Client certificate for Kafka.", "FILE")
    kafka_key_file: str | None = _setting("Its private key.", "FILE")
    redis_username: str | None = _setting("Redis ACL user.", "NAME")
    redis_password: str | None = _setting("Redis password.", "TEXT", secret=True)
    redis_ca_file: str | None = _setting("Certificates that vouch for Redis.", "FILE")
    redis_cert_file: str | None = _setting("Client certificate for Redis.", "FILE")
    redis_key_file: str | None = _setting("Its private key.", "FILE")
    redis_sentinel_username: str | None = _setting("The sentinels' ACL user.", "NAME")
    redis_sentinel_password: str | None = _setting("The sentinels' password.", "TEXT", secret=True)
    log_format: str = _setting("text or json.", "NAME", "text")
    log_level: str = _setting("debug, info, warning or error.", "NAME", "info")

    @property
    def data_folder(self) -> Path:
        return Path(self.data) if self.data else DEFAULT_DATA

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def require(self, name: str) -> str:
        """The value of a setting that this command cannot do without."""
        value: str | None = getattr(self, name)
        if not value:
            raise BadSetting(f"give --{name.replace('_', '-')} or set BLUFFWATCH_{name.upper()}")
        return value


SECRETS = tuple(each.name for each in fields(Settings) if each.metadata["secret"])
NAMES = (*(each.name for each in fields(Settings)), *(f"{name}_file" for name in SECRETS))

_CHOICES = {"log_format": ("text", "json"), "log_level": ("debug", "info", "warning", "error")}


def load_settings(
    flags: Mapping[str, str | None], environment: Mapping[str, str] = os.environ
) -> Settings:
    """`flags` may hold `config`, the TOML file; otherwise bluffwatch.toml is read if it exists."""
    from_environment = {name: environment.get(f"BLUFFWATCH_{name.upper()}") for name in NAMES}
    config = flags.get("config") or environment.get("BLUFFWATCH_CONFIG")
    values: dict[str, str] = {}
    for layer in (_read_file(config), from_environment, flags):
        given = {name: value for name in NAMES if (value := layer.get(name))}
        # The way to connect is one choice, so a stronger layer's way displaces a weaker one's.
        if "kafka" in given or "redis" in given or "data" in given:
            values.pop("url", None)
        if "data" in given and "kafka" not in given and layer is flags:
            values.pop("kafka", None)
            values.pop("redis", None)
        values |= _with_secrets_read(given)
    _check(values)
    return Settings(**values)


def _check(values: Mapping[str, str]) -> None:
    if "prefix" in values and not _PREFIX.fullmatch(values["prefix"]):
        raise BadSetting(f"prefix {values['prefix']!r} may hold only letters, digits and . _ -")
    if not _REPLICAS.fullmatch(values.get("replication", "1")):
        raise BadSetting(f"replication is {values['replication']!r}: use a number from 1 to 100")
    for name, choices in _CHOICES.items():
        if values.get(name, choices[0]) not in choices:
            raise BadSetting(f"{name} is {values[name]!r}: use one of {', '.join(choices)}")


def _with_secrets_read(given: dict[str, str]) -> dict[str, str]:
    for name in SECRETS:
        if path := given.pop(f"{name}_file", None):
            try:
                given[name] = Path(path).read_text(encoding="utf-8-sig").strip()
            except (OSError, UnicodeDecodeError) as error:
                reason = getattr(error, "strerror", "it is not UTF-8")
                raise BadSetting(f"cannot read {name}_file {path}: {reason}") from None
    return given


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file as editors save it, with or without a byte order mark."""
    try:
        data = path.read_bytes()
        if (encoding := encoding_of(data)) is None:
            raise BadSetting(f"{path} is in an unknown encoding: save it as UTF-8")
        return tomllib.loads(data.decode(encoding))
    except OSError as error:
        raise BadSetting(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise BadSetting(f"{path} is not valid TOML: {error}") from None


def _read_file(config: str | None) -> dict[str, str]:
    if not config and not DEFAULT_FILE.is_file():
        return {}
    path = Path(config or DEFAULT_FILE)
    values = read_toml(path)
    # Any folder may hold a bluffwatch.toml, and running a command there must not run its code.
    if not config and "kafka_oauth_provider" in values:
        raise BadSetting(f"{path} names code to run, in kafka_oauth_provider: give it as --config")
    if type(values.get("replication")) is int:
        values["replication"] = str(values["replication"])
    for name, value in values.items():
        if name not in NAMES:
            raise BadSetting(f"{path}: unknown setting {name!r}{suggestion(name, NAMES)}")
        if not isinstance(value, str):
            raise BadSetting(f"{path}: {name} must be a string")
    return values


def suggestion(mistyped: str, names: tuple[str, ...]) -> str:
    close = get_close_matches(mistyped, names, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""
