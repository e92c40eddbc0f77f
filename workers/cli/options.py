"""The shared settings as flags."""

import re
from collections.abc import Callable
from dataclasses import fields
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any, TypeVar

import click
from msgspec import ValidationError, json

from bluffwatch.transport.settings import NAMES, BadSetting, Settings, load_settings

T = TypeVar("T")

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION = re.compile(r"(\d{1,9})([smhd])")
_COMMON = ("kafka", "redis", "prefix", "policy", "url", "token_file", "data", "config")
_FLAGS = (*NAMES, "config")
_HELP = {each.name: (each.metadata["about"], each.metadata["metavar"]) for each in fields(Settings)}
_HELP["config"] = ("Settings file [default: bluffwatch.toml]. `settings` lists the rest.", "FILE")
_HELP["token_file"] = ("A file that holds the bearer token for that server.", "FILE")


def setting_flags(function: Callable[..., Any]) -> Callable[..., Any]:
    for name in reversed(_FLAGS):
        about, metavar = _HELP.get(name, ("", "FILE"))
        flag = f"--{name.replace('_', '-')}"
        option = click.option(flag, name, metavar=metavar, help=about, hidden=name not in _COMMON)
        function = option(function)
    return function


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the settings' flags to a command, and pass it `Settings` as its first argument.

    The flags may also stand before the command's name.
    """

    @wraps(command)
    def run(**arguments: Any) -> Any:
        flags = dict(click.get_current_context().find_root().obj or {})
        flags |= {name: value for name in _FLAGS if (value := arguments.pop(name))}
        return command(load_settings(flags), **arguments)

    return setting_flags(run)


reason_flag = click.option("--reason", metavar="TEXT", help="Why, for the record.")
metrics_port_flag = click.option(
    "--metrics-port",
    type=click.IntRange(1, 65535),
    metavar="N",
    help="Serve /metrics, /healthz and /readyz on this port.",
)
metrics_host_flag = click.option(
    "--metrics-host",
    default="127.0.0.1",
    show_default=True,
    metavar="HOST",
    help="The address to serve them on.",
)


def duration(text: str) -> timedelta:
    """A length of time such as `90m` or `7d`."""
    if not (found := _DURATION.fullmatch(text)):
        raise click.BadParameter("give a number and a unit (s, m, h or d), such as 12h or 7d")
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


def moment(text: str) -> datetime:
    """A date or a time, in UTC unless it says otherwise, or an age such as `90m` or `7d`."""
    try:
        if _DURATION.fullmatch(text):
            return datetime.now(UTC) - duration(text)
        given = datetime.fromisoformat(text)
    except (ValueError, OverflowError):
        advice = "give a time such as 2026-03-04T10:00, or an age such as 7d"
        raise click.BadParameter(advice) from None
    return given if given.tzinfo else given.replace(tzinfo=UTC)


def query_of(kind: type[T], **given: object) -> T:
    """Flags as a query, checked as a server would check it. One that is None is left out."""
    named = {name: value for name, value in given.items() if value is not None}
    try:
        return json.decode(json.encode(named), type=kind)
    except (ValidationError, UnicodeEncodeError) as error:
        raise BadSetting(str(error)) from None


def outcome_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `resolver_id`, `start`, `end` and `domain`, which pick outcomes across peers."""
    for option in (
        click.option("--domain", metavar="NAME", help="Only this domain's claims."),
        click.option("--until", "end", type=moment, metavar="TIME", help="Resolved before this."),
        click.option(
            "--since",
            "start",
            type=moment,
            metavar="TIME",
            help="Resolved from this UTC time on, or within this age: 2h, 7d.",
        ),
        click.option("--resolver", "resolver_id", metavar="ID", help="Only this one's outcomes."),
    ):
        command = option(command)
    return command
