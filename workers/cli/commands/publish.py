"""`bluffwatch publish`: send files to a live system."""

from contextlib import closing
from dataclasses import replace

import click

from bluffwatch.transport.errors import Unavailable
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.cli.files.file_options import with_files
from bluffwatch.workers.cli.options import with_settings
from bluffwatch.workers.readers.base.options import ReadOptions


@click.command("publish")
@with_files
@click.option(
    "--backfill",
    is_flag=True,
    help="Load history, for operators: keep order and dates, and notify only the final state.",
)
@with_settings
def command(
    settings: Settings,
    files: tuple[str, ...],
    reading: ReadOptions,
    rejected: str | None,
    strict: bool,
    backfill: bool,
) -> None:
    """Send files of claims, outcomes, tools or traces to a running bluffwatch.

    A FILE is JSON events, a table, an evaluation log, an agent card, a tool list or a trace;
    - is standard input. Sending a file again is safe.

    It goes to the server at --url, or else to --kafka, or else to the data folder.
    """
    from bluffwatch.workers.cli.files.dates import with_dates_checked
    from bluffwatch.workers.cli.files.publishing import (
        attributed,
        marked,
        policy_in_force,
        publish_history,
        publish_live,
    )
    from bluffwatch.workers.cli.output_files import check_outputs, output_file
    from bluffwatch.workers.offline.file_run import RunSummary, batches
    from bluffwatch.workers.open import connect
    from bluffwatch.workers.readers.files import open_files

    check_outputs({"--rejected": rejected}, [*files, settings.policy])
    policy = policy_in_force(settings)
    reading = replace(reading, policy=policy, publishing=True, unwrap_backfills=backfill)
    with (
        open_files(files, reading) as readers,
        output_file(rejected) as rejected_file,
        connect(settings) as backend,
    ):
        tally = RunSummary(rejected_file)
        with closing(batches(readers, tally, "Publishing")) as read:
            try:
                if backfill:
                    publish_history(backend, map(marked, read), tally)
                else:
                    live = (attributed(settings, marked(batch)) for batch in read)
                    publish_live(backend, with_dates_checked(live, policy), tally)
            except Unavailable as error:
                if not tally.accepted:
                    raise
                raise Unavailable(
                    f"{error} ({tally.accepted:,} events had been sent; run the command again "
                    "to send the rest)"
                ) from None
    tally.conclude("sent", strict=strict)
