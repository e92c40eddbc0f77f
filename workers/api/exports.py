"""The routes that give an export."""

import asyncio
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from bluffwatch.schemas.exports import CURSOR_HEADER, ExportQuery, Subject
from bluffwatch.transport.settings import Settings
from bluffwatch.workers.api import sealing
from bluffwatch.workers.api.allowance import Allowance
from bluffwatch.workers.api.parameters import parameters
from bluffwatch.workers.api.queries import lines_response
from bluffwatch.workers.audit.exporting import Exported, Wanted
from bluffwatch.workers.audit.job import export_apart
from bluffwatch.workers.backend.roles import Caller

MAX_EXPORTS = 8


class Exports:
    """One runs at a time. Each is written out first, so that a failure keeps its status."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._allowed = Allowance(MAX_EXPORTS, "too many exports are waiting")
        self._running = asyncio.Lock()

    async def export(self, subject: Subject, request: Request, caller: Caller) -> Response:
        cursor = parameters(request, ExportQuery).cursor
        cursor = cursor and sealing.unseal(caller, cursor)
        wanted = Wanted(subject=subject, cursor=cursor, teams=caller.teams, served=True)
        self._allowed.until_answered(request, caller)
        held: ExitStack = request.state.held
        file = held.enter_context(TemporaryFile())  # noqa: SIM115
        work = asyncio.create_task(self._in_turn(wanted, file))
        leaving = asyncio.create_task(_until_gone(request))
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            leaving.cancel()
            await asyncio.wait([work, leaving])
        if work.cancelled():
            raise ClientDisconnect
        response = lines_response(file)
        response.headers[CURSOR_HEADER] = sealing.seal(caller, work.result().cursor)
        return response

    async def _in_turn(self, wanted: Wanted, file: IO[bytes]) -> Exported:
        async with self._running:
            return await export_apart(self._settings, wanted, file)


async def _until_gone(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
