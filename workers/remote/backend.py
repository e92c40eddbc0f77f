"""A server's backend: its HTTP API."""

import ssl
import time
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import IO, Any, Self, TypeVar

import httpx
from msgspec import Raw, Struct, json, structs, to_builtins

from bluffwatch.schemas.consensus import Consensus, ConsensusRequest
from bluffwatch.schemas.events import Claim, Event
from bluffwatch.schemas.exports import CURSOR_HEADER, Subject
from bluffwatch.schemas.http import (
    MAX_BODY_BYTES,
    MAX_BODY_EVENTS,
    AlertSnapshot,
    EventsReceipt,
    Identity,
    PeerPage,
    PeersQuery,
)
from bluffwatch.schemas.outputs import Rejection
from bluffwatch.schemas.reports.claims import ClaimReceipt
from bluffwatch.schemas.reports.comparison import (
    CompareQuery,
    Comparison,
    DomainsQuery,
    DomainTable,
)
from bluffwatch.schemas.reports.evidence import JournalRow
from bluffwatch.schemas.reports.oversight import Accusations, AccusationsQuery, Preview, TeamList
from bluffwatch.schemas.reports.peers import (
    ActivePolicy,
    PeerAlerts,
    PeerList,
    PeerReport,
    PeerSummary,
)
from bluffwatch.schemas.reports.reviews import (
    ResolvedQuery,
    ResolverList,
    ReviewList,
    ReviewsQuery,
    VoidPreview,
)
from bluffwatch.schemas.reports.traces import TraceReport
from bluffwatch.transport import http
from bluffwatch.transport.errors import Failure
from bluffwatch.workers.backend.backend import Backend, VerdictBatch
from bluffwatch.workers.backend.fleet import Fleet
from bluffwatch.workers.backend.server import ServerAddress
from bluffwatch.workers.backend.spool import new_spool
from bluffwatch.workers.backend.submission import Outgoing

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(120, connect=10)
_BUSY_SECONDS = 60
_WAIT_SECONDS = 5
_VERDICTS_AT_ONCE = 500
_BATCH_BYTES = MAX_BODY_BYTES // 8


class _Verdicts(Struct):
    verdicts: list[Raw]
    cursor: str
    more: bool


class RemoteBackend(Backend):
    reconnects = True

    def __init__(self, url: str, token: str | None, **httpx_options: Any) -> None:
        super().__init__()
        self._options = http.client_options(url, token) | httpx_options
        self._options["headers"] |= http.JSON_HEADERS
        client = httpx.Client(**self._options)
        client.timeout = _TIMEOUT
        self._client = self._resources.enter_context(client)
        self.url = str(client.base_url.copy_with(userinfo=b"")).rstrip("/")

    @classmethod
    def on_this_machine(cls, address: ServerAddress) -> Self:
        """The server is trusted by its own certificate, whatever name that holds."""
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if address.certificate:
            verify.load_verify_locations(address.certificate)
            verify.check_hostname = False
            verify.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return cls(address.url, address.token, verify=verify, trust_env=False)

    def send(self, events: Sequence[Outgoing]) -> list[Rejection]:
        rejected, start = [], 0
        for batch in _batches([data or json.encode(event) for event, data in events]):
            receipt = self.post("/v1/events", EventsReceipt, b"[%b]" % b",".join(batch))
            for each in receipt.rejected:
                each.position = structs.replace(each.position, index=start + each.position.index)
                rejected.append(each)
            start += len(batch)
        return rejected

    def subject_id(self) -> str | None:
        return self.get("/v1/whoami", Identity).subject_id

    def token_teams(self) -> list[str] | None:
        return self.get("/v1/whoami", Identity).teams

    def fleet(self) -> AbstractContextManager[Fleet]:
        return nullcontext(RemoteFleet(self))

    async def follow(self, cursor: str) -> AsyncGenerator[VerdictBatch, None]:
        wait = 0
        async with httpx.AsyncClient(**self._options) as client:
            while True:
                query: dict[str, Any] = {"cursor": cursor, "limit": _VERDICTS_AT_ONCE, "wait": wait}
                with self._reaching():
                    page = await http.get(client, "/v1/verdicts", _Verdicts, **query)
                cursor, wait = page.cursor, 0 if page.more else _WAIT_SECONDS
                yield VerdictBatch(list(map(bytes, page.verdicts)), cursor, not page.more)

    def get(self, path: str, kind: type[T], **query: str | list[str]) -> T:
        return self._request("GET", path, kind, params=query)

    def post(self, path: str, kind: type[T], body: bytes) -> T:
        return self._request("POST", path, kind, content=body)

    def get_lines(self, path: str, kind: type[T], **query: str | list[str]) -> Iterator[T]:
        with self._stream(path, query) as got:
            # All at once, since the server cuts off an answer that lies unread.
            spool = new_spool()
            for chunk in got.iter_bytes():
                spool.write(chunk)
        with spool:
            spool.seek(0)
            yield from (http.decoded(got, line, kind) for line in spool)

    def export(
        self, subject: Subject, cursor: str | None, teams: Sequence[str], output: IO[bytes]
    ) -> tuple[int, str]:
        """Write the server's lines, and return their number and the next cursor."""
        query: dict[str, Any] = {"team": list(map(_as_text, teams))}
        query |= {} if cursor is None else {"cursor": _as_text(cursor)}
        # The server says nothing until it has folded its ledger.
        patient = httpx.Timeout(None, connect=_TIMEOUT.connect)
        with self._stream(f"/v1/export/{subject}", query, patient) as got:
            if CURSOR_HEADER not in got.headers:
                raise Failure(f"{self.url} does not answer as bluffwatch does: it gave no cursor")
            count = 0
            for chunk in got.iter_bytes():
                output.write(chunk)
                count += chunk.count(b"\n")
        return count, got.headers[CURSOR_HEADER]

    @contextmanager
    def _stream(
        self, path: str, query: Mapping[str, Any], timeout: httpx.Timeout = _TIMEOUT
    ) -> Iterator[httpx.Response]:
        accept = {"Accept": "application/x-ndjson"}
        with (
            self._reaching(),
            self._client.stream("GET", path, params=query, headers=accept, timeout=timeout) as got,
        ):
            if not got.is_success:
                got.read()
                http.check(got)
            yield got

    def _request(self, method: str, path: str, kind: type[T], **arguments: Any) -> T:
        deadline = time.monotonic() + _BUSY_SECONDS
        with self._reaching():
            while True:
                response = self._client.request(method, path, **arguments)
                # Only after a 429 is it certain that nothing was stored.
                if response.status_code != 429 or time.monotonic() > deadline:
                    return http.body_of(response, kind)
                time.sleep(1)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            with http.reaching(self._client):
                yield
        except http.Declined as error:
            if error.cause != "unauthenticated":
                raise
            advice = f"{self.url} needs a valid token: set BLUFFWATCH_TOKEN or give --token-file"
            raise http.Declined(advice, error.cause) from None


class RemoteFleet(Fleet):
    """Asks a server each of `Fleet`'s questions. It has no `state` of its own."""

    def __init__(self, server: RemoteBackend, teams: Sequence[str] = ()) -> None:
        self._server, self._teams = server, list(teams)

    def _get(self, path: str, kind: type[T], **query: str) -> T:
        return self._server.get(path, kind, team=self._teams, **query)

    def _lines(self, path: str, kind: type[T], **query: str) -> Iterator[T]:
        return self._server.get_lines(path, kind, team=self._teams, **query)

    def within(self, teams: Sequence[str], *, strict: bool = False) -> Fleet:
        """The server is always strict."""
        return RemoteFleet(self._server, teams) if teams else self

    def teams(self) -> TeamList:
        return self._get("/v1/teams", TeamList)

    def accusations(self, query: AccusationsQuery) -> Accusations:
        return self._get("/v1/accusations", Accusations, **_parameters(query))

    def preview(self, event: Event) -> Preview:
        return self._server.post("/v1/preview", Preview, json.encode(event))

    def policy(self) -> ActivePolicy:
        return self._get("/v1/policy", ActivePolicy)

    def peers(self) -> list[PeerSummary]:
        return self._get("/v1/peers", PeerList).peers

    def peer(self, peer_id: str) -> PeerReport | None:
        try:
            return self._get("/v1/peer", PeerReport, peer_id=_as_text(peer_id))
        except http.Declined as error:
            if error.cause != "unknown_peer":
                raise
            return None

    def alerts(self) -> list[PeerAlerts]:
        return self._get("/v1/alerts", AlertSnapshot).peers

    def assess_json(self, claim: Claim) -> bytes:
        return bytes(self._server.post("/v1/assess", Raw, json.encode(claim)))

    def journal(self, peer_id: str | None = None) -> Iterator[JournalRow]:
        query = {} if peer_id is None else {"peer_id": _as_text(peer_id)}
        return self._lines("/v1/journal", JournalRow, **query)

    def claims(self, peer_id: str) -> Iterator[ClaimReceipt]:
        return self._lines("/v1/claims", ClaimReceipt, peer_id=_as_text(peer_id))

    def page(self, query: PeersQuery) -> PeerPage:
        return self._get("/v1/peers", PeerPage, **_parameters(query))

    def resolved(self, query: ResolvedQuery) -> Iterator[ClaimReceipt]:
        return self._lines("/v1/resolved", ClaimReceipt, **_parameters(query))

    def void_preview(self, query: ResolvedQuery) -> VoidPreview:
        return self._get("/v1/void-preview", VoidPreview, **_parameters(query))

    def reviews(self, query: ReviewsQuery) -> ReviewList:
        return self._get("/v1/reviews", ReviewList, **_parameters(query))

    def resolvers(self) -> ResolverList:
        return self._get("/v1/resolvers", ResolverList)

    def consensus(self, request: ConsensusRequest) -> Consensus:
        return self._server.post("/v1/consensus", Consensus, json.encode(request))

    def compare(self, query: CompareQuery) -> Comparison:
        return self._get("/v1/compare", Comparison, **_parameters(query))

    def domains(self, query: DomainsQuery) -> DomainTable:
        return self._get("/v1/domains", DomainTable, **_parameters(query))

    def traces(self) -> TraceReport:
        return self._get("/v1/traces", TraceReport)


def _parameters(query: Struct) -> dict[str, str]:
    given = to_builtins(structs.asdict(query))
    return {name: _as_text(str(value)) for name, value in given.items() if value is not None}


def _as_text(argument: str) -> str:
    """Replace bytes that are not text with NUL, so that the id can be sent and matches no peer."""
    return "".join("\0" if "\ud800" <= char <= "\udfff" else char for char in argument)


def _batches(elements: Sequence[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for element in elements:
        if batch and (size + len(element) >= _BATCH_BYTES or len(batch) == MAX_BODY_EVENTS):
            yield batch
            batch, size = [], 0
        batch.append(element)
        size += len(element) + 1
    if batch:
        yield batch
