"""The shared settings as flags."""

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from bluffwatch.transport.settings import NAMES, Settings, load_settings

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
