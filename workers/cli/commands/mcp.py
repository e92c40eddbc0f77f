"""`bluffwatch mcp`: let an agent ask, and claim, through the Model Context Protocol."""

import asyncio
from importlib.util import find_spec

import click

from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.options import with_settings


@click.command("mcp")
@click.option(
    "--peer",
    envvar="BLUFFWATCH_PEER",
    metavar="ID",
    help="The agent whose claims these are [default: the token's].",
)
@with_settings
def command(settings: Settings, peer: str | None) -> None:
    """Let one agent use bluffwatch as MCP tools, over standard input and output.

    The tools are assess, claim, decide and record. It asks the server at --url, with the
    token's rights.
    """
    if find_spec("mcp") is None:
        raise Failure("this needs the MCP SDK: install bluffwatch with its extra, as '.[mcp]'")
    from bluffwatch.workers.cli.mcp_tools import serve_tools

    asyncio.run(serve_tools(settings, peer))
