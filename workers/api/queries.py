"""The routes that read state."""

import asyncio
import gzip
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from hashlib import blake2b
from itertools import islice
from os import SEEK_END
from typing import IO, Any, NamedTuple, TypeVar

from msgspec import DecodeError, Raw, json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from bluffwatch.schemas.consensus import ConsensusRequest
from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.http import (
    MAX_BODY_BYTES,
    UNNAMED_CLAIM,
    AlertSnapshot,
    PeersQuery,
)
from bluffwatch.schemas.limits import MAX_EVENT_BYTES
from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.schemas.reports.peers import PeerList
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.intake.decoding import decode_event
from bluffwatch.workers.api import views
from bluffwatch.workers.api.allowance import Allowance
from bluffwatch.workers.api.bodies import JSON_LINES, read_body
from bluffwatch.workers.api.door.middleware import PIECE_BYTES
from bluffwatch.workers.api.errors import JSON
from bluffwatch.workers.api.operations import Operation
from bluffwatch.workers.api.parameters import (
    ClaimsQuery,
    JournalQuery,
    PeerQuery,
    Query,
    ResolvedPageQuery,
    accepts,
    body_as,
    parameters,
)
from bluffwatch.workers.api.sealing import seal
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.memory import MemoryState
from bluffwatch.workers.backend.roles import Caller
from bluffwatch.workers.backend.spool import spooled
from bluffwatch.workers.backend.submission import screen

T = TypeVar("T")

MAX_READS = 1024
MAX_LONG_READS = 64
_MAX_VOTES_BYTES = 1024 * 1024
MAX_UNREAD_BYTES = 128 * 1024 * 1024

_members = json.Decoder(dict[str, Raw]).decode


def json_response(value: object) -> Response:
    return Response(json.encode(value), media_type=JSON)


class Queries:
    """Each kind of read has threads of its own, so that none queues behind a slower kind."""

    def __init__(self, backend: DirectBackend) -> None:
        self._backend = backend
        self._listing = Listing(backend)
        self._reads = Allowance(MAX_READS, "too many reads are waiting")
        self._long_reads = Allowance(MAX_LONG_READS, "too many long reads are waiting")
        self._unread = Allowance(MAX_UNREAD_BYTES, "too many answers wait to be read")
        self._votes = Allowance(32 * _MAX_VOTES_BYTES, "too many votes are waiting")
        self._assessing = ThreadPoolExecutor(8, "assess")
        self._quick = ThreadPoolExecutor(8, "read")
        self._slow = ThreadPoolExecutor(2, "long-read")
        self._reading_alerts = asyncio.Semaphore(2)

    async def assess(self, request: Request, caller: Caller) -> Response:
        with self._reads.holding(caller):
            claim = _claim_of(await read_body(request, lambda _: None, MAX_EVENT_BYTES))
            await self._check_asks_about(caller, [claim.peer_id])
            backend, loop = self._backend, asyncio.get_running_loop()
            assessment = backend.assess_at_once(claim) or await loop.run_in_executor(
                self._assessing, backend.assess, claim
            )
        return Response(assessment, media_type=JSON)

    async def _check_asks_about(self, caller: Caller, peer_ids: Sequence[str]) -> None:
        if caller.role == "agent" and not caller.teams:
            caller = caller.within(await self._backend.current_policy())
        for peer_id in peer_ids:
            caller.check_asks_about(peer_id)

    async def preview(self, request: Request, caller: Caller) -> Response:
        with self._long_reads.holding(caller):
            body = await read_body(request, lambda _: None, MAX_EVENT_BYTES)
            submission = screen([body.removeprefix(b"\xef\xbb\xbf")], caller)
            for each in submission.refused:
                raise Refused(
                    "forbidden" if each.cause == "unauthorised" else "invalid", each.message
                )
            event = submission.events[0].event
            answer = await self._ask(self._slow, caller, lambda fleet: fleet.preview(event))
        return self._answer(request, caller, answer)

    async def peers(self, request: Request, caller: Caller) -> Response:
        query = parameters(request, PeersQuery)
        with self._reads.holding(caller):
            if request.query_params:
                listed = await self._ask(
                    self._quick, caller, lambda fleet: _listed(fleet.page(query))
                )
            elif caller.teams:
                listed = await self._ask(
                    self._slow, caller, lambda fleet: _listed(PeerList(fleet.peers()))
                )
            else:
                listed = await self._listing.current()
        headers = {"ETag": listed.etag, "Vary": "Accept-Encoding"}
        if listed.etag in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=headers)
        self._hold(request, caller, listed.compressed if _takes_gzip(request) else listed.body)
        if _takes_gzip(request):
            return Response(listed.compressed, 200, headers | {"Content-Encoding": "gzip"}, JSON)
        return Response(listed.body, 200, headers, JSON)

    async def peer(self, request: Request, caller: Caller) -> Response:
        peer_id = parameters(request, PeerQuery).peer_id
        caller.narrow(peer_id)
        with self._reads.holding(caller):
            report = await self._ask(self._quick, caller, lambda fleet: fleet.peer(peer_id))
        if report is None:
            raise Refused("unknown_peer", f"no peer {peer_id!r} is known")
        if caller.role == "agent":
            report = views.report_for_agent(report)
        elif caller.role == "guest":
            report = views.report_for_guest(report)
        return self._answer(request, caller, report)

    async def ask(self, operation: Operation, request: Request, caller: Caller) -> Response:
        """Any route whose operation says how to answer it."""
        question = operation.ask
        assert question is not None
        query = parameters(request, operation.query)
        # Any that takes a query may read much of the fleet, and any at all much of a team.
        is_long = operation.query is not Query or bool(caller.teams)
        with (self._long_reads if is_long else self._reads).holding(caller):
            threads = self._slow if is_long else self._quick
            answer = await self._ask(threads, caller, lambda fleet: question(fleet, query))
        return self._answer(request, caller, answer)

    async def consensus(self, request: Request, caller: Caller) -> Response:
        with self._reads.holding(caller), self._votes.holding(caller, 0) as take:
            asked = body_as(await read_body(request, take, _MAX_VOTES_BYTES), ConsensusRequest)
            if caller.role == "agent" and asked.question_id is not None:
                raise Refused("forbidden", "an agent cannot read others' answers: give `votes`")
            await self._check_asks_about(caller, [vote.peer_id for vote in asked.votes or ()])
            answer = await self._ask(self._quick, caller, lambda fleet: fleet.consensus(asked))
        return self._answer(request, caller, answer)

    async def alerts(self, request: Request, caller: Caller) -> Response:
        parameters(request, Query)
        with self._long_reads.holding(caller):
            async with self._reading_alerts:
                cursor = seal(caller, str(await self._backend.verdicts_stored()))
                peers = await self._ask(None, caller, Fleet.alerts)
        if caller.role == "agent":
            peers = [
                views.alerts_for_agent(each) for each in peers if each.peer_id == caller.subject_id
            ]
        return self._answer(request, caller, AlertSnapshot(peers=peers, cursor=cursor))

    async def journal(self, request: Request, caller: Caller) -> Response:
        query = parameters(request, JournalQuery)
        peer_id = caller.narrow(query.peer_id)

        def rows(fleet: Fleet) -> Iterator[JournalRow]:
            found = fleet.journal(peer_id)
            return map(views.journal_row_for_guest, found) if caller.role == "guest" else found

        return await self._rows(request, caller, query, "rows", rows)

    async def claims(self, request: Request, caller: Caller) -> Response:
        query = parameters(request, ClaimsQuery)
        caller.narrow(query.peer_id)
        return await self._rows(
            request, caller, query, "claims", lambda fleet: fleet.claims(query.peer_id)
        )

    async def resolved(self, request: Request, caller: Caller) -> Response:
        query = parameters(request, ResolvedPageQuery)
        return await self._rows(
            request, caller, query, "claims", lambda fleet: fleet.resolved(query)
        )

    async def _rows(
        self,
        request: Request,
        caller: Caller,
        query: JournalQuery | ClaimsQuery | ResolvedPageQuery,
        member: str,
        rows: Callable[[Fleet], Iterator[Any]],
    ) -> Response:
        def one_page(fleet: Fleet) -> dict[str, object]:
            found: list[Raw] = []
            size = 0
            for row in islice(rows(fleet), query.offset, None):
                if len(found) == query.limit or size > MAX_BODY_BYTES:
                    return {member: found, "next_offset": query.offset + len(found)}
                found.append(Raw(json.encode(row)))
                size += len(found[-1])
            return {member: found, "next_offset": None}

        def every_line(fleet: Fleet) -> Response:
            # Written out first: a slow reader holds no transaction, and a failure keeps its status.
            return lines_response(spooled(islice(rows(fleet), query.offset, None)))

        self._long_reads.until_answered(request, caller)
        if accepts(request, JSON_LINES):
            return await self._ask(self._slow, caller, every_line)
        return self._answer(request, caller, await self._ask(self._slow, caller, one_page))

    def _answer(self, request: Request, caller: Caller, value: object) -> Response:
        response = json_response(value)
        self._hold(request, caller, response.body)
        return response

    def _hold(self, request: Request, caller: Caller, body: Sized) -> None:
        """An answer stays in memory until it has been read. One of any size may go alone."""
        if len(body) > PIECE_BYTES:
            size = min(len(body), self._unread.share_of(caller))
            self._unread.until_answered(request, caller, size)

    async def _ask(
        self, threads: ThreadPoolExecutor | None, caller: Caller, question: Callable[[Fleet], T]
    ) -> T:
        """Every read of state comes through here, so none sees beyond the caller's teams."""
        return await asyncio.get_running_loop().run_in_executor(
            threads, self._backend.ask, lambda fleet: question(fleet.within(caller.teams))
        )


def lines_response(spool: IO[bytes]) -> Response:
    """Streams a file of JSON lines, and closes it."""
    headers = {"Content-Length": str(spool.seek(0, SEEK_END))}
    return StreamingResponse(_chunks(spool), 200, headers, JSON_LINES)


async def _chunks(spool: IO[bytes]) -> AsyncIterator[bytes]:
    with spool:
        spool.seek(0)
        while chunk := spool.read(PIECE_BYTES):
            yield chunk


def _takes_gzip(request: Request) -> bool:
    codings = request.headers.get("accept-encoding", "").replace(" ", "").lower().split(",")
    weights = {name: weight for name, _, weight in (each.partition(";q=") for each in codings)}
    return "gzip" in weights and (not weights["gzip"] or bool(weights["gzip"].strip("0.")))


def _claim_of(body: bytes) -> Claim:
    """A claim that is only asked about needs neither `type` nor `claim_id`."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    try:
        members = _members(body)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refused("malformed", f"the body must be one claim, as JSON: {error}") from None
    if "specversion" not in members:
        body = json.encode({"type": "claim", "claim_id": UNNAMED_CLAIM, **members})
    try:
        event = decode_event(body)
    except Refusal as refusal:
        raise Refused("invalid", refusal.message) from None
    if type(event) is not Claim:
        raise Refused("invalid", "only a claim can be assessed")
    return event


class Listed(NamedTuple):
    revision: object
    body: bytes
    compressed: bytes
    etag: str


def _listed(peers: PeerList, revision: object = None) -> Listed:
    body = json.encode(peers)
    etag = f'W/"{blake2b(body, digest_size=12).hexdigest()}"'
    return Listed(revision, body, gzip.compress(body, 1, mtime=0), etag)


class Listing:
    """The list of all peers, which is costly at 10,000 and which every open dashboard asks for.

    Requests that wait together share one list. None gets a list that was begun before it came.
    """

    def __init__(self, backend: DirectBackend) -> None:
        self._backend = backend
        # One Fleet throughout, for the summaries that it remembers.
        self._fleet = Fleet(MemoryState())
        self._making = asyncio.Lock()
        self._listed: Listed | None = None
        self._began = 0.0

    async def current(self) -> Listed:
        asked = time.monotonic()
        async with self._making:
            if self._listed is None or self._began <= asked:
                began = time.monotonic()
                self._listed = await asyncio.to_thread(self._make)
                self._began = began
            return self._listed

    def _make(self) -> Listed:
        revision = self._backend.revision()
        if self._listed is not None and self._listed.revision == revision:
            return self._listed
        with self._backend.state() as self._fleet.state:
            return _listed(PeerList(self._fleet.peers()), revision)
