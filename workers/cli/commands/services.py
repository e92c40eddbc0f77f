"""Commands that run a deployment, or check one."""

import asyncio
import gc
import math
import signal
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from bluffwatch.schemas.events import INPUT_TOPICS
from bluffwatch.schemas.http import DEFAULT_PORT
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.server import ServerOptions
from bluffwatch.workers.cli.options import metrics_host_flag, metrics_port_flag, with_settings
from bluffwatch.workers.console.terminal import note, say, say_json

_DEFAULTS = ServerOptions()
_FILE = click.Path(dir_okay=False, path_type=Path)
# A request or a fetch needs the GIL several times, and waits this long for it each time.
_SWITCH_SECONDS = 0.0005
# A batch makes many objects that reference counting frees, and collecting sooner finds nothing.
_YOUNG_OBJECTS = 100_000


def _number(
    flag: str, default: int, about: str, low: int, high: int = 2**40
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    kind = click.IntRange(low, high)
    return click.option(
        flag, type=kind, default=default, metavar="N", show_default=True, help=about
    )


@click.command("serve")
@click.option(
    "--host",
    default=_DEFAULTS.host,
    metavar="ADDRESS",
    show_default=True,
    help="Where to listen. Beyond loopback it needs tokens.",
)
@_number("--port", _DEFAULTS.port, "0 takes any free port.", 0, 65535)
@click.option(
    "--grpc-port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help="Also take OTLP over gRPC here, usually 4317. Needs the `grpc` extra.",
)
@click.option(
    "--tokens",
    type=_FILE,
    envvar="BLUFFWATCH_TOKENS",
    help="The tokens file [default: tokens.json in the data folder, if it is there].",
)
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this PEM certificate.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@click.option("--drop-statements", is_flag=True, help="Embedded: never store claims' text.")
@_number(
    "--keep-assessments", _DEFAULTS.keep_assessments, "Embedded: how many of the latest to keep.", 1
)
@_number(
    "--keep-rejections", _DEFAULTS.keep_rejections, "Embedded: how many of the latest to keep.", 1
)
@_number("--peer-series", _DEFAULTS.peer_series, "Embedded: the most peers in /metrics.", 0)
@with_settings
def serve_command(settings: Settings, drop_statements: bool, **options: Any) -> None:
    """Serve the HTTP API and the dashboard.

    It keeps everything in one folder, unless --kafka and --redis put it in front of a cluster.
    """
    from bluffwatch.workers.console.logs import configure_logs

    configure_logs(settings)
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    asyncio.run(_serve(settings, ServerOptions(keep_statements=not drop_statements, **options)))


async def _serve(settings: Settings, options: ServerOptions) -> None:
    from bluffwatch.workers.api.server import serving

    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with serving(settings, options) as server:
        behind = f"the cluster {settings.prefix}" if settings.kafka else settings.data_folder
        access = "tokens required" if server.has_tokens else "no tokens, this machine only"
        if settings.log_format == "text":
            note(f"Serving {behind} ({access}). Ctrl-C stops it.")
            if not (server.has_tokens or settings.kafka):
                note("`bluffwatch dashboard` prints a link that is signed in.")
        say(server.url)
        await stop.wait()


@click.command("worker")
@click.option(
    "--until-idle", is_flag=True, help="Exit once all input present now is folded and stored."
)
@metrics_port_flag
@metrics_host_flag
@click.option(
    "--peer-series",
    type=click.IntRange(0),
    metavar="N",
    help="Peers of each ledger partition that get metrics of their own.",
)
@click.option(
    "--partitions",
    type=click.IntRange(1, 10_000),
    metavar="N",
    help="Partitions of new topics. The ledger's count can never change.  [default: 6]",
)
@click.option("--drop-statements", is_flag=True, help="Never store claims' text, on any worker.")
@click.option(
    "--accept-recreated",
    type=click.Choice(INPUT_TOPICS),
    multiple=True,
    help="Go on with an input topic that was deleted and created again.",
)
@with_settings
def worker_command(
    settings: Settings,
    until_idle: bool,
    metrics_port: int | None,
    metrics_host: str,
    peer_series: int | None,
    partitions: int | None,
    drop_statements: bool,
    accept_recreated: tuple[str, ...],
) -> None:
    """Run one of a cluster's workers, on Kafka and Redis.

    It creates the topics that are missing, with the brokers' default number of replicas unless
    --replication N gives another. Start more workers to share the partitions.
    """
    settings.require("kafka")
    settings.require("redis")

    from bluffwatch.workers.backend.observer import Observer
    from bluffwatch.workers.backend.policy_file import read_policy
    from bluffwatch.workers.cluster.worker.worker import Worker, WorkerOptions, run_until_signalled
    from bluffwatch.workers.console.logs import configure_logs
    from bluffwatch.workers.metrics.endpoint import serving
    from bluffwatch.workers.metrics.pipeline import Metrics

    options = WorkerOptions(
        until_idle=until_idle,
        partitions=partitions,
        policy=read_policy(settings.policy) if settings.policy else None,
        keep_statements=not drop_statements,
        accept_recreated=accept_recreated,
    )
    configure_logs(settings)
    # A batch is tens of thousands of short-lived objects with no cycles among them.
    gc.freeze()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(100_000, 20, 50)
    metrics = Metrics() if peer_series is None else Metrics(peer_series)
    worker = Worker(settings, options, metrics if metrics_port else Observer())
    with serving(metrics, metrics_host, metrics_port) if metrics_port else nullcontext():
        asyncio.run(run_until_signalled(worker))


DEFAULT_SEED = 1


@click.command("demo")
@click.option("--seconds", type=float, metavar="N", help="Stop after this long.")
@click.option("--forever", is_flag=True, help="Run until stopped, even with no terminal.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"The dashboard's port.  [default: {DEFAULT_PORT}, or a free one if that is taken]",
)
@click.option(
    "--seed", default=DEFAULT_SEED, metavar="N", show_default=True, help="Seeds the simulation."
)
@click.option("--no-worker", is_flag=True, help="With Kafka and --prefix: use the workers there.")
@with_settings
def demo_command(
    settings: Settings,
    seconds: float | None,
    forever: bool,
    port: int | None,
    seed: int,
    no_worker: bool,
) -> None:
    """Watch a simulated fleet of honest agents and bluffers.

    On a terminal it runs until Ctrl-C. Otherwise it plays its story once, in about 15 seconds.

    It runs a server of its own, in front of Kafka if that is set. It keeps nothing, and touches no
    real fleet, unless the flag --data or --prefix names one.
    """
    if seconds is not None and not (seconds > 0 and math.isfinite(seconds)):
        raise click.BadParameter("must be a number above 0", param_hint="--seconds")
    if seconds and forever:
        raise click.UsageError("give --seconds or --forever, not both")
    if _flagged("url"):
        raise click.UsageError("the demo runs a server of its own, so it takes no --url")
    if no_worker and not (settings.kafka and _flagged("prefix")):
        raise click.UsageError("--no-worker needs Kafka, and --prefix to name the fleet to join")

    from bluffwatch.workers.console.logs import configure_logs
    from bluffwatch.workers.demo.pipeline import pipeline
    from bluffwatch.workers.demo.run import run_demo

    # Routine log lines would bury the verdicts.
    configure_logs(
        replace(settings, log_level="warning") if settings.log_level == "info" else settings
    )
    starting = pipeline(
        settings,
        port,
        keep_data=_flagged("data"),
        keep_prefix=_flagged("prefix"),
        worker=not no_worker,
    )
    once = not (seconds or forever or sys.stdout.isatty())
    asyncio.run(run_demo(starting, seed, seconds=seconds, once=once))


def _flagged(name: str) -> bool:
    """A variable or a settings file describes the real fleet. Only a flag asks for this run."""
    context = click.get_current_context()
    return bool(context.params.get(name) or context.find_root().params.get(name))


_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print the checks as JSON.")
@click.option("--strict", is_flag=True, help="Fail on a warning too.")
@with_settings
def doctor_command(settings: Settings, as_json: bool, strict: bool) -> None:
    """Check a deployment, and say what to fix.

    It looks at connections, topics, retention, clocks and stored state, and changes nothing. It
    exits with 1 if it finds a problem.
    """
    from bluffwatch.workers.console.logs import hide_settings, redacted
    from bluffwatch.workers.doctor.checks import examine

    hide_settings(settings)
    checks = []
    for check in examine(settings):
        checks.append(check := structs.replace(check, found=redacted(check.found)))
        if not as_json:
            say(f"{check.status:<8} {check.subject}: {check.found}", _STYLES[check.status])
            if check.fix:
                say(f"{'':<8} Fix: {check.fix}")
    if as_json:
        say_json({"checks": checks})
    counts = Counter(check.status for check in checks)
    if counts["problem"] or (strict and counts["warning"]):
        raise Failure(f"problems: {counts['problem']}; warnings: {counts['warning']}")
