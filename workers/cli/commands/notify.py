"""`bluffwatch notify`: send verdicts to webhooks."""

import os
import secrets
from base64 import b64encode
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from bluffwatch.schemas.fields import Kind, Severity
from bluffwatch.transport.errors import Failure
from bluffwatch.transport.settings import BadSetting, Settings
from bluffwatch.workers.cli.options import metrics_host_flag, metrics_port_flag, with_settings
from bluffwatch.workers.console.terminal import say, say_table

if TYPE_CHECKING:
    from bluffwatch.workers.notify.endpoints import Deployment, Endpoint

_Command = Callable[..., Any]
_FILE = click.Path(dir_okay=False, path_type=Path)
_SECRET_VARIABLE = "BLUFFWATCH_WEBHOOK_SECRET"


def _option(flag: str, about: str, **more: Any) -> Callable[[_Command], _Command]:
    variable = f"BLUFFWATCH_{flag[2:].replace('-', '_').upper()}"
    return click.option(flag, help=about, envvar=variable, **more)


@click.command("notify")
@_option("--webhooks", "The endpoints, in TOML.", type=_FILE)
@_option("--webhook", "One signed endpoint, named `webhook`.", metavar="URL")
@_option("--webhook-secret-file", f"Its secret; or set {_SECRET_VARIABLE}.", metavar="FILE")
@_option("--slack", "One Slack-style endpoint, named `slack`.", metavar="URL")
@_option("--pagerduty", "One PagerDuty integration, named `pagerduty`.", metavar="KEY")
@_option("--deployment", "The name that messages give [default: --prefix, if set].", metavar="NAME")
@_option("--dashboard-url", "For links to each peer's page [default: --url].", metavar="URL")
@_option("--runbook-url", "For links to the runbook.", metavar="URL")
@click.option(
    "--kind", "kinds", type=click.Choice(get_args(Kind)), multiple=True, help="Send only these."
)
@click.option(
    "--team", "teams", multiple=True, metavar="NAME", help="Send only about this team's peers."
)
@click.option("--min-severity", type=click.Choice(get_args(Severity)), help="Send nothing milder.")
@click.option("--history", is_flag=True, help="Give a new endpoint past verdicts too.")
@_option("--notify-state", "Queues and positions [default: DATA/notify-PREFIX.db].", type=_FILE)
@click.option("--until-idle", is_flag=True, help="Exit once all verdicts so far are delivered.")
@metrics_port_flag
@metrics_host_flag
@click.option("--test", is_flag=True, help="Send each endpoint a sample, and exit.")
@click.option("--status", is_flag=True, help="Show each endpoint's queue, and exit.")
@click.option("--enable", metavar="NAME", help="Resume an endpoint after its 410, and exit.")
@click.option("--skip-refused", metavar="NAME", help="Drop what an endpoint refuses, and exit.")
@click.option("--new-secret", is_flag=True, help="Print a new signing secret, and exit.")
@with_settings
def command(settings: Settings, **flags: Any) -> None:
    """Send verdicts to webhooks: at least once, and in order for each peer.

    It reads them from Kafka, a server or the data folder. A new endpoint is told what fires now,
    and every change from then on. --team, --kind, --min-severity and --history apply to the
    endpoints that flags name; the file's endpoints have their own.
    """
    if flags["new_secret"]:
        say(f"whsec_{b64encode(secrets.token_bytes(32)).decode()}")
        return
    from bluffwatch.workers.console.logs import configure_logs

    configure_logs(settings)
    deployment = _deployment(settings, flags)
    endpoints = [replace(each, deployment=deployment) for each in _endpoints(flags)]
    state = flags["notify_state"] or settings.data_folder / f"notify-{settings.prefix}.db"
    if flags["test"]:
        _test(endpoints)
    elif flags["status"] or flags["enable"] or flags["skip_refused"]:
        _manage_queues(endpoints, state, flags["enable"], flags["skip_refused"])
    else:
        _run(settings, endpoints, state, flags)


def _deployment(settings: Settings, flags: dict[str, Any]) -> "Deployment":
    from bluffwatch.transport.http import plain_url
    from bluffwatch.workers.notify.endpoints import Deployment

    prefix = None if settings.prefix == Settings().prefix else settings.prefix
    dashboard = flags["dashboard_url"] or (plain_url(settings.url) if settings.url else None)
    return Deployment(flags["deployment"] or prefix, dashboard, flags["runbook_url"])


def _endpoints(flags: dict[str, Any]) -> "list[Endpoint]":
    from bluffwatch.workers.notify.endpoints import endpoint_of, read_endpoints

    names = ("teams", "kinds", "min_severity", "history")
    filters = {name: flags[name] for name in names if flags[name]}
    tables = {}
    if flags["webhook"]:
        file = flags["webhook_secret_file"]
        secret = {"secret_file": file} if file else {"secret": os.environ.get(_SECRET_VARIABLE)}
        tables["webhook"] = {"url": flags["webhook"], **secret}
    if flags["slack"]:
        tables["slack"] = {"url": flags["slack"], "format": "slack"}
    if flags["pagerduty"]:
        tables["pagerduty"] = {"routing_key": flags["pagerduty"], "format": "pagerduty"}
    if not tables and not flags["webhooks"]:
        raise BadSetting("name an endpoint: --webhook, --slack, --pagerduty or --webhooks FILE")
    if filters and not tables:
        raise BadSetting(
            "--team, --kind, --min-severity and --history do not apply to --webhooks FILE"
        )
    endpoints = read_endpoints(flags["webhooks"]) if flags["webhooks"] else []
    if twice := tables.keys() & {endpoint.name for endpoint in endpoints}:
        raise BadSetting(f"both a flag and {flags['webhooks']} name an endpoint {twice.pop()}")
    return endpoints + [endpoint_of(name, table | filters) for name, table in tables.items()]


def _run(
    settings: Settings, endpoints: "list[Endpoint]", state: Path, flags: dict[str, Any]
) -> None:
    from bluffwatch.workers.metrics.endpoint import serving
    from bluffwatch.workers.notify.metrics import NotifierMetrics
    from bluffwatch.workers.notify.notifier import run_notifier, warn_of_unknown_teams
    from bluffwatch.workers.open import connect, is_kafka_only

    metrics = NotifierMetrics(endpoint.name for endpoint in endpoints)
    with connect(settings) as backend, ExitStack() as stack:
        backend.require_verdicts()
        if not is_kafka_only(settings):
            warn_of_unknown_teams(endpoints, backend)
        if flags["metrics_port"]:
            stack.enter_context(serving(metrics, flags["metrics_host"], flags["metrics_port"]))
        run_notifier(endpoints, backend, state, metrics, until_idle=flags["until_idle"])


def _test(endpoints: "list[Endpoint]") -> None:
    import asyncio

    from bluffwatch.workers.notify.notifier import send_samples

    if not endpoints:
        raise Failure("there is no endpoint to test")
    attempts = asyncio.run(send_samples(endpoints))
    for endpoint, attempt in zip(endpoints, attempts, strict=True):
        say(f"{endpoint.name}: {attempt.result} ({attempt.detail})")
    if failed := sum(attempt.result != "delivered" for attempt in attempts):
        raise Failure(f"the sample did not reach {failed} of {len(attempts)} endpoints")


def _manage_queues(
    endpoints: "list[Endpoint]", state: Path, enable: str | None, skip: str | None
) -> None:
    from bluffwatch.workers.notify.outbox import Outbox, open_database

    names = [endpoint.name for endpoint in endpoints]
    for name in filter(None, (enable, skip)):
        if name not in names:
            raise BadSetting(f"no endpoint is named {name!r}; there are: {', '.join(names)}")
    if not state.exists():
        raise Failure(f"no notifier has run with the state file {state}")
    with open_database(state) as db:
        outboxes = {endpoint.name: Outbox(db, endpoint) for endpoint in endpoints}
        if enable:
            outboxes[enable].set_disabled(False)
        if skip:
            say(f"Dropped {outboxes[skip].skip_refused():,} refused verdicts.")
        rows = []
        for name, outbox in outboxes.items():
            queued, oldest, refused = outbox.backlog()
            standing = "disabled" if outbox.disabled else "enabled"
            age = f"{oldest:.0f} s" if queued else None
            rows.append((name, standing, queued, refused, age, outbox.last_failure()))
    say_table(("Endpoint", "State", ">Queued", ">Refused", ">Oldest", "Failure"), rows)
