"""The entry point. Exit status: 0 done, 1 failed, 2 bad usage."""

import io
import logging
import os
import sys
from importlib import import_module

import click

from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting, suggestion
from bluffwatch.workers.backend.errors import Refused, described
from bluffwatch.workers.cli.options import setting_flags
from bluffwatch.workers.console import logs
from bluffwatch.workers.console.terminal import note

_INTERRUPTED = 130
# Each task's commands, with the module of `commands/` that holds each. A module is loaded only when
# one of its commands is needed.
TASKS = {
    "Start": {"demo": "services", "serve": "services", "dashboard": "access"},
    "Send claims and outcomes": {"publish": "publish", "resolve": "resolve"},
    "See how peers are doing": {
        "peers": "fleet",
        "teams": "teams",
        "accusations": "teams",
        "explain": "fleet",
        "claims": "fleet",
        "compare": "compare",
        "watch": "fleet",
        "traces": "fleet",
        "journal": "fleet",
        "replay": "replay",
    },
    "Check and repair outcomes": {"review": "reviews", "resolvers": "reviews", "void": "reviews"},
    "Act on an alert": {
        "ack": "operator",
        "new-version": "operator",
        "pardon": "operator",
        "retire": "operator",
        "forget": "operator",
    },
    "Tools, evidence and stakes": {
        "plan": "operator",
        "stance": "operator",
        "report-signal": "operator",
        "verify-disclosure": "operator",
        "authorise-search": "operator",
        "grant": "operator",
    },
    "Help an agent": {"briefing": "configuration", "mcp": "mcp"},
    "Configure": {
        "policy": "configuration",
        "token": "access",
        "key": "access",
        "settings": "configuration",
        "schema": "configuration",
    },
    "Run a deployment": {"worker": "services", "notify": "notify", "doctor": "services"},
    "Back up and verify": {
        "snapshot": "ledger",
        "restore": "ledger",
        "export": "ledger",
        "audit": "ledger",
        "rebuild": "ledger",
    },
}
_MODULE_OF = {name: module for commands in TASKS.values() for name, module in commands.items()}


def _load(name: str) -> click.Command:
    module = import_module(f"{__package__}.commands.{_MODULE_OF[name]}")
    commands = (each for each in vars(module).values() if isinstance(each, click.Command))
    return next(each for each in commands if each.name == name)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in _MODULE_OF else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULE_OF and not ctx.resilient_parsing:
            ctx.fail(f"there is no command {args[0]!r}{suggestion(args[0], tuple(_MODULE_OF))}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The commands by task, each with its whole first sentence, and then the flags."""
        width = max(map(len, _MODULE_OF))
        for task, names in TASKS.items():
            summaries = (_load(name).get_short_help_str(sys.maxsize) for name in names)
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(width), text) for name, text in zip(names, summaries, strict=True)]
                )
        click.Command.format_options(self, ctx, formatter)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="bluffwatch")
@setting_flags
@click.pass_context
def bluffwatch(ctx: click.Context, /, **flags: str | None) -> None:
    """Keeps score of what AI agents claim, and says which of them to believe.

    An agent that is watched is called a peer. To see a simulated fleet of them, run
    `bluffwatch demo`. `bluffwatch COMMAND --help` says more about each command.
    """
    ctx.obj = flags


def _tell(failure: str) -> None:
    if logs.are_json():
        logging.getLogger("bluffwatch").critical(failure)
    else:
        note(f"bluffwatch: {failure}")


def main() -> None:
    # Peers have names in any script, whatever the locale says.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status = bluffwatch.main(prog_name="bluffwatch", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = _INTERRUPTED
    except (Failure, LedgerError, Refused) as error:
        _tell(described(error))
        status = 2 if isinstance(error, BadSetting) else 1
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _tell(f"{place}{error.strerror or error}")
        status = 1
    sys.exit(status if isinstance(status, int) else 0)
