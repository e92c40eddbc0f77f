"""An export in a process of its own, so that a server's other answers do not wait for it."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from typing import IO

from msgspec import Struct, json

from bluffwatch.schemas.http import ErrorCause
from bluffwatch.streams.base.errors import LedgerError
from bluffwatch.transport.errors import CursorExpired, Failure
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.audit.exporting import Exported, Wanted, export
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.cluster.kafka.reading import LedgerCut
from bluffwatch.workers.open import connect_directly


class _Job(Struct):
    settings: Settings
    wanted: Wanted


class _Result(Struct):
    exported: Exported | None = None
    cause: ErrorCause = "unavailable"
    message: str = ""


async def export_apart(settings: Settings, wanted: Wanted, output: IO[bytes]) -> Exported:
    """`output` must be a real file. Cancelling this ends the process. Raises Refused."""
    # The settings hold passwords, so they go by a pipe. -P keeps the current folder off the path.
    command = (sys.executable, "-P", "-m", __name__)
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=output, stderr=PIPE)
    try:
        _, said = await process.communicate(json.encode(_Job(settings, wanted)))
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        detail = said[-4000:].decode(errors="replace")
        raise RuntimeError(f"the export ended with status {process.returncode}: {detail}")
    result = json.decode(said.splitlines()[-1], type=_Result)
    if result.exported is None:
        raise Refused(result.cause, result.message)
    return result.exported


def _run(job: _Job) -> _Result:
    try:
        with connect_directly(job.settings) as backend:
            exported = export(backend, job.wanted, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except Refused as refusal:
        return _Result(cause=refusal.cause, message=str(refusal))
    except CursorExpired as reason:
        return _Result(cause="cursor_expired", message=str(reason))
    except LedgerCut:
        advice = "the ledger has been trimmed: export with --kafka and --snapshot instead"
        return _Result(cause="conflict", message=advice)
    except (Failure, LedgerError, OSError) as failure:
        return _Result(message=str(failure))
    return _Result(exported)


if __name__ == "__main__":
    result = _run(json.decode(sys.stdin.buffer.read(), type=_Job))
    sys.stderr.buffer.write(b"\n" + json.encode(result))
