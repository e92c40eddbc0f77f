"""The routes that read outputs: in pages, or as server-sent events."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import NamedTuple

from msgspec import Raw, json
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from bluffwatch.schemas.http import KEEP_ALIVE_SECONDS, MAX_BODY_BYTES, START
from bluffwatch.schemas.outputs import OutputTopic
from bluffwatch.transport.errors import Unavailable
from bluffwatch.workers.api import views
from bluffwatch.workers.api.allowance import Allowance
from bluffwatch.workers.api.door.middleware import PIECE_BYTES
from bluffwatch.workers.api.errors import JSON, error_of
from bluffwatch.workers.api.parameters import FeedQuery, accepts, parameters
from bluffwatch.workers.api.sealing import seal, unseal
from bluffwatch.workers.api.tokens import Authenticator
from bluffwatch.workers.backend.backend import DirectBackend, Item
from bluffwatch.workers.backend.cursors import Bounds, Cursor
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.roles import Caller, CallerRole

EVENT_STREAM = "text/event-stream"
_READY = b"id: %b\nevent: ready\ndata: {}\n\n"
# With no blank line after it, which would end a message.
_KEEP_ALIVE = b": keep-alive\n"
# A search for one peer's outputs answers with what it has after this long.
_SEARCH_SECONDS = 2
_FETCH_SECONDS = 20
# How far back, in each partition, to look for a team's `last` outputs: first a little, then more.
_LOOK_BACK = (1000, 50_000)
# What all readers may hold beyond one piece each. Past it, pages get shorter and none is refused.
MAX_UNREAD_BYTES = 64 * 1024 * 1024

_members = json.Decoder(dict[str, Raw]).decode


class Feed(NamedTuple):
    topic: OutputTopic
    # The page's member, and the name of each server-sent event.
    plural: str
    singular: str


VERDICTS = Feed("verdicts", "verdicts", "verdict")
ASSESSMENTS = Feed("assessments", "assessments", "assessment")
REJECTIONS = Feed("rejected", "rejections", "rejection")

_VIEWS: dict[tuple[Feed, CallerRole], Callable[[bytes], bytes]] = {
    (VERDICTS, "agent"): views.published_verdict_for_agent,
    (REJECTIONS, "guest"): views.published_rejection_for_guest,
}


class _Room:
    """How much of a feed one answer may hold while it waits to be read."""

    def __init__(self, take: Callable[[int], None]) -> None:
        self._take = take
        self._size = 0

    def admits(self, body: bytes) -> bool:
        if self._size > MAX_BODY_BYTES:
            return False
        if self._size > PIECE_BYTES:
            try:
                self._take(len(body))
            except Refused:
                return False
        self._size += len(body)
        return True


class _Reader:
    """One request's place in a feed."""

    def __init__(
        self, feed: Feed, bounds: Bounds, start: Cursor, caller: Caller, owner: str | None
    ) -> None:
        self.feed, self.caller, self.owner = feed, caller, owner
        self._view = _VIEWS.get((feed, caller.role), bytes)
        self.offsets = list(start.offsets)
        self._end = bounds.end

    def shown(self, body: bytes | None) -> bytes | None:
        """The output as this reader may see it, if at all."""
        # After an upgrade, a cluster restates its alerts in that topic, for Kafka's readers.
        if body is None or (self.feed is VERDICTS and "alerts" in _members(body)):
            return None
        if self.caller.teams:
            body = views.output_for_teams(self.feed.topic, body, self.caller)
        return body and self._view(body)

    @property
    def at(self) -> Cursor:
        return Cursor(self._end.log, tuple(self.offsets))

    @property
    def cursor(self) -> bytes:
        return seal(self.caller, str(self.at)).encode()

    @property
    def behind(self) -> bool:
        """Whether it has yet to reach where the log ended when the request came."""
        return not self.at.has_reached(self._end)


class Feeds:
    def __init__(self, backend: DirectBackend, authenticator: Authenticator) -> None:
        self._backend = backend
        self._authenticator = authenticator
        self._followers = Allowance(backend.max_followers, "too many are reading the feeds")
        self._unread = Allowance(MAX_UNREAD_BYTES, "too much waits to be read")
        # Streams and long polls end within a second of this.
        self.closing = False

    async def read(self, feed: Feed, request: Request, caller: Caller) -> Response:
        query = parameters(request, FeedQuery)
        owner = caller.narrow(query.peer_id)
        self._followers.until_answered(request, caller)
        bounds = await self._backend.bounds(feed.topic)
        text = unseal(caller, request.headers.get("last-event-id") or query.cursor) or START
        reader = _Reader(feed, bounds, bounds.find(text), caller, owner)
        if query.last is not None and text == START:
            reader.offsets = list((await self._before_last(reader, bounds, query.last)).offsets)
        if accepts(request, EVENT_STREAM):
            return _EventStream(self._events(reader, request))
        page = await self._page(
            reader, query, _Room(self._unread.until_answered(request, caller, 0))
        )
        self._check_token(request)
        return Response(page, media_type=JSON)

    async def _before_last(self, reader: _Reader, bounds: Bounds, count: int) -> Cursor:
        """A team's share of the fleet's last few would tell it how many the others had."""
        if not (reader.caller.teams and count):
            return bounds.before_end(count)
        deadline = time.monotonic() + _FETCH_SECONDS
        for reach in _LOOK_BACK:
            at = first = bounds.before_end(reach)
            found = defaultdict[int, list[int]](list)
            following = self._backend.outputs(reader.feed.topic, at, reader.owner)
            async with aclosing(following) as batches:
                while not at.has_reached(bounds.end):
                    items = await anext(batches)
                    if self.closing or time.monotonic() > deadline:
                        raise Unavailable("the feed could not be read in time: try again")
                    at = at.past(item[:2] for item in items)
                    for partition, offset, body in items:
                        if reader.shown(body):
                            found[partition].append(offset)
            if first == bounds.start or sum(map(len, found.values())) >= count:
                break
        ends = enumerate(bounds.end.offsets)
        return Cursor(at.log, tuple(min([*found[n][-count:], end]) for n, end in ends))

    async def _follow_policy(self, reader: _Reader, batch: list[Item]) -> None:
        """A peer may leave the team during the wait. A verdict names its own team."""
        if batch and reader.caller.teams and reader.feed is not VERDICTS:
            reader.caller = reader.caller.within(await self._backend.current_policy())

    def _check_token(self, request: Request) -> None:
        """The token may have been revoked during the wait."""
        self._authenticator.identify(request.headers.get("authorization"))

    async def _page(self, reader: _Reader, query: FeedQuery, room: _Room) -> bytes:
        bodies: list[bytes] = []
        full = False
        if reader.behind or query.wait:
            with suppress(TimeoutError):
                async with asyncio.timeout(max(query.wait, _FETCH_SECONDS * reader.behind)):
                    full = await self._fill(bodies, reader, query, room)
        more = b"true" if full or reader.behind else b"false"
        return b'{"%b":[%b],"cursor":"%b","more":%b}' % (
            reader.feed.plural.encode(),
            b",".join(bodies),
            reader.cursor,
            more,
        )

    async def _fill(
        self, bodies: list[bytes], reader: _Reader, query: FeedQuery, room: _Room
    ) -> bool:
        """Returns whether an item was left for the next page."""
        began = time.monotonic()
        following = self._backend.outputs(reader.feed.topic, reader.at, reader.owner)
        async with aclosing(following) as batches:
            async for batch in batches:
                await self._follow_policy(reader, batch)
                for partition, offset, body in batch:
                    if shown := reader.shown(body):
                        if len(bodies) == query.limit or not room.admits(shown):
                            return True
                        bodies.append(shown)
                    reader.offsets[partition] = offset + 1
                elapsed = time.monotonic() - began
                searching = reader.behind and (elapsed < _SEARCH_SECONDS or not batch)
                waiting = not bodies and elapsed < query.wait
                if self.closing or not (searching or waiting):
                    break
        return False

    async def _events(self, reader: _Reader, request: Request) -> AsyncGenerator[bytes, None]:
        yield b"retry: 1000\n" + _READY % reader.cursor
        try:
            while not self.closing:
                async with aclosing(self._follow(reader, request)) as pieces:
                    async for piece in pieces:
                        yield piece
        except Exception as exception:
            yield b"event: error\ndata: %b\n\n" % json.encode(error_of(exception))

    async def _follow(self, reader: _Reader, request: Request) -> AsyncGenerator[bytes, None]:
        """Ends early at a batch that there is no room to hold."""
        spoke, said = time.monotonic(), reader.cursor
        following = self._backend.outputs(reader.feed.topic, reader.at, reader.owner)
        async with aclosing(following) as batches:
            async for batch in batches:
                if self.closing:
                    return
                self._check_token(request)
                await self._follow_policy(reader, batch)
                with self._unread.holding(reader.caller, 0) as take:
                    events, whole = _as_events(reader, batch, _Room(take))
                    # The backend's reader would keep it alive for as long as the events wait.
                    batch.clear()
                    if not whole:
                        await batches.aclose()
                    if not events and time.monotonic() - spoke >= KEEP_ALIVE_SECONDS:
                        # An id keeps a filtered reader's place ahead of retention. Some libraries
                        # make an empty message of one that stands alone, so it goes with `ready`.
                        events = _KEEP_ALIVE if reader.cursor == said else _READY % reader.cursor
                    if events:
                        yield events
                        spoke, said = time.monotonic(), reader.cursor


def _as_events(reader: _Reader, batch: list[Item], room: _Room) -> tuple[bytes, bool]:
    """As many of the items as there is room for, and whether that is all of them."""
    name = reader.feed.singular.encode()
    events: list[bytes] = []
    for partition, offset, body in batch:
        shown = reader.shown(body)
        if shown and not room.admits(shown):
            return b"".join(events), False
        reader.offsets[partition] = offset + 1
        if shown:
            events.append(b"id: %b\nevent: %b\ndata: %b\n\n" % (reader.cursor, name, shown))
    return b"".join(events), True


class _EventStream(StreamingResponse):
    """Closes its reader however the connection ends."""

    def __init__(self, events: AsyncGenerator[bytes, None]) -> None:
        super().__init__(events, 200, {"X-Accel-Buffering": "no"}, EVENT_STREAM)
        self._closer = aclosing(events)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Starlette would cancel again at each await, and so cut the reader's cleanup short.
        async with self._closer:
            sending = asyncio.ensure_future(self.stream_response(send))
            listening = asyncio.ensure_future(self.listen_for_disconnect(receive))
            try:
                await asyncio.wait([sending, listening], return_when=asyncio.FIRST_COMPLETED)
            finally:
                sending.cancel()
                listening.cancel()
                await asyncio.gather(sending, listening, return_exceptions=True)
