"""Commands that check, export and back up what is stored."""

import asyncio
from codecs import getwriter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from shutil import copyfileobj
from typing import IO, TYPE_CHECKING, TextIO, cast

import click
from msgspec import json

from bluffwatch.schemas.exports import SettledClaim
from bluffwatch.streams.base.times import to_datetime
from bluffwatch.streams.base.wording import plural
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.spool import new_spool
from bluffwatch.workers.cli.options import with_settings
from bluffwatch.workers.cli.output_files import check_outputs, output_file
from bluffwatch.workers.cli.reading import team_flag
from bluffwatch.workers.console.journal_export import Format, format_of, write_rows
from bluffwatch.workers.console.terminal import note, say, working
from bluffwatch.workers.open import connect, connect_directly

if TYPE_CHECKING:
    from bluffwatch.workers.audit.exporting import Wanted


@contextmanager
def _open_ledger(settings: Settings, snapshot: Path | None) -> Iterator[DirectBackend]:
    with connect_directly(settings) as backend:
        if snapshot is not None and backend.name == "embedded":
            note("--snapshot is not needed: a folder keeps the state that its ledger begins from.")
        backend.require_verdicts()
        yield backend


@click.command("audit")
@click.option(
    "--snapshot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Start from this snapshot, when the ledger has been trimmed.",
)
@with_settings
def audit_command(settings: Settings, snapshot: Path | None) -> None:
    """Check every stored figure and published verdict against the ledger.

    It names the first difference and exits with 1. It only reads, and can run at any time.
    """
    from bluffwatch.workers.audit.checking import Audit

    with _open_ledger(settings, snapshot) as backend, working("Folding the ledger"):
        counts = Audit(backend, snapshot).run()
    say(
        f"The audit passed: {counts.entries:,} ledger entries give the stored "
        f"{plural(counts.peers, 'peer')} and {counts.cells:,} other records, and the "
        f"{plural(counts.verdicts, 'published verdict')}."
    )
    if counts.digest_only:
        say(f"{counts.digest_only:,} of those predate the start, and match their digests.")
    if counts.gone:
        say(f"{counts.gone:,} older verdicts have left the topic, and could not be checked.")


@click.command("export")
@click.argument("file", default="-")
@click.option("--claims", is_flag=True, help="Write settled claims as flat rows instead.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "jsonl"]),
    help="For --claims [default: csv if FILE ends in .csv, else jsonl].",
)
@click.option(
    "--tag", "tags", multiple=True, metavar="NAME", help="For --claims: add the column tag_NAME."
)
@team_flag
@click.option("--cursor", metavar="CURSOR", help="Only what came after the export that gave this.")
@click.option(
    "--cursor-file",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Take the cursor from this file, if it exists, and leave the next one there.",
)
@click.option(
    "--snapshot",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Only what came after this snapshot, when the ledger has been trimmed.",
)
@with_settings
def export_command(
    settings: Settings,
    file: str,
    claims: bool,
    form: Format | None,
    tags: tuple[str, ...],
    teams: tuple[str, ...],
    cursor: str | None,
    cursor_file: Path | None,
    snapshot: Path | None,
) -> None:
    """Write the ledger's accepted events as JSON Lines, to FILE or standard output.

    `replay` reads the result, and `publish --backfill` loads it into another deployment. With
    --claims it writes rows for a warehouse or a spreadsheet.
    """
    from bluffwatch.workers.audit.exporting import Wanted

    if not claims and (form == "csv" or tags):
        raise click.UsageError("--format csv and --tag need --claims")
    cursor_path = str(cursor_file.absolute()) if cursor_file else None
    check_outputs({"the export": file, "--cursor-file": cursor_path}, [str(snapshot or "")])
    if cursor is None and cursor_file and cursor_file.exists():
        cursor = cursor_file.read_text(encoding="utf-8-sig", errors="replace").strip()
    wanted = Wanted(subject="claims" if claims else "events", cursor=cursor, teams=teams)
    with output_file(file) as output, new_spool() as lines:
        assert output is not None
        with working("Reading the ledger"):
            count, cursor = _export(settings, wanted, lines, snapshot)
        lines.seek(0)
        if claims:
            _write_claims(lines, tags, output, format_of(file, form))
        else:
            copyfileobj(lines, output)
    # Only now that the export is safe, so that a failure repeats rows and never loses them.
    with output_file(cursor_path) as place:
        if place:
            place.write(f"{cursor}\n".encode())
    note(f"Exported {count:,} {wanted.subject}.")
    if not cursor_file:
        note(f"To go on from here: --cursor {cursor}")


def _export(
    settings: Settings, wanted: "Wanted", lines: IO[bytes], snapshot: Path | None
) -> tuple[int, str]:
    """From the storage itself where the settings name it, and else from the server."""
    from bluffwatch.workers.audit.exporting import export
    from bluffwatch.workers.remote.backend import RemoteBackend

    if settings.url and not (settings.data or settings.kafka or snapshot):
        with connect(settings) as server:
            assert isinstance(server, RemoteBackend)
            return server.export(wanted.subject, wanted.cursor, wanted.teams, lines)
    with _open_ledger(settings, snapshot) as backend:
        exported = export(backend, wanted, lines, snapshot)
        if wanted.cursor is None and getattr(backend, "is_trimmed", False):
            note("The ledger was trimmed: this is only what came after that snapshot.")
    return exported.count, exported.cursor


def _write_claims(lines: IO[bytes], tags: Sequence[str], output: IO[bytes], form: Format) -> None:
    """Only the tags that are named get columns, so that every export has the same ones."""
    columns = {f"tag_{name}": name for name in tags}
    rows = (
        row | {column: (row["tags"] or {}).get(name) for column, name in columns.items()}
        for row in map(json.decode, lines)
    )
    text = cast(TextIO, getwriter("utf-8")(output))
    write_rows(rows, [*SettledClaim.__struct_fields__, *columns], text, form)


def _folder_of(settings: Settings) -> Path | None:
    """The data folder, or None for a cluster."""
    with connect_directly(settings) as backend:
        return settings.data_folder if backend.name == "embedded" else None


@click.command("snapshot")
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option(
    "--trim",
    is_flag=True,
    help="Then delete the ledger records that FILE covers. On a cluster, lost state can from then "
    "on be rebuilt only with FILE or a later snapshot.",
)
@with_settings
def snapshot_command(settings: Settings, file: Path, trim: bool) -> None:
    """Back up a data folder, or a cluster's state, to FILE.

    The server or the workers can go on running.
    """
    check_outputs({"the snapshot": str(file.absolute())}, [])
    if folder := _folder_of(settings):
        from bluffwatch.workers.embedded import snapshots

        with working("Copying the store"):
            peers = snapshots.take_snapshot(folder, file, trim=trim).peers
        say(f"Saved {plural(peers, 'peer')}, with the ledger, to {file}.")
        if trim:
            say("The ledger now begins where the snapshot ends. Only that file has its past.")
        return
    from bluffwatch.workers.cluster.snapshots import take_snapshot

    contents = asyncio.run(take_snapshot(settings, file, trim=trim))
    partitions = plural(len(contents.offsets), "partition")
    say(f"Saved {plural(contents.peers, 'peer')} in {partitions} to {file}.")
    if trim:
        say(f"{settings.topic('ledger')} now begins where the snapshot ends. Keep the file safe.")


@click.command("restore")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_settings
def restore_command(settings: Settings, file: Path) -> None:
    """Put a snapshot FILE back into a data folder, or into Redis.

    A folder goes back to the time of the snapshot, even while its server runs. A cluster's workers
    catch up from the ledger, and do not publish again what they have published.
    """
    if folder := _folder_of(settings):
        from bluffwatch.workers.embedded import snapshots

        with working("Checking the snapshot"):
            peers, time = snapshots.restore_snapshot(folder, file)
        taken_at = to_datetime(time).isoformat(timespec="seconds")
        say(f"Restored {plural(peers, 'peer')} as of {taken_at}.")
        return
    from bluffwatch.workers.cluster.snapshots import restore_snapshot

    settings.require("kafka")
    settings.require("redis")
    contents = asyncio.run(restore_snapshot(settings, file))
    taken_at = contents.metadata.taken_at.isoformat(timespec="seconds")
    restored = plural(contents.peers, "peer")
    say(f"Restored {restored} as of {taken_at}. Workers catch up from the ledger.")


@click.command("rebuild")
@with_settings
def rebuild_command(settings: Settings) -> None:
    """Work out the state again from the ledger.

    Use it when `doctor` or `audit` finds damage. Nothing is published again, and the server or the
    workers can go on running.
    """
    if folder := _folder_of(settings):
        from bluffwatch.workers.embedded.snapshots import rebuild_state

        with working("Folding the ledger"):
            peers = rebuild_state(folder)
        say(f"Rebuilt {plural(peers, 'peer')} from the ledger.")
        return
    from bluffwatch.workers.cluster.snapshots import rebuild_cluster

    partitions = asyncio.run(rebuild_cluster(settings))
    say(f"Workers will now rebuild {plural(partitions, 'partition')} from the ledger.")
