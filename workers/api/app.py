"""The routes, joined to their handlers."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import get_args

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from bluffwatch.schemas.events import Event
from bluffwatch.schemas.http import Health, Identity
from bluffwatch.transport.settings import Settings
from bluffwatch.workers import dashboard
from bluffwatch.workers.api.decide import Decider
from bluffwatch.workers.api.door.middleware import SafetyMiddleware
from bluffwatch.workers.api.door.refusals import RefusalLog
from bluffwatch.workers.api.errors import JSON, error_response
from bluffwatch.workers.api.exports import Exports
from bluffwatch.workers.api.feeds import ASSESSMENTS, REJECTIONS, VERDICTS, Feeds
from bluffwatch.workers.api.ingest import Ingest
from bluffwatch.workers.api.openapi import openapi_json
from bluffwatch.workers.api.operations import OPERATIONS, Operation
from bluffwatch.workers.api.otlp.http import OTLP_PATHS, OtlpRoutes, status_response
from bluffwatch.workers.api.parameters import without_teams
from bluffwatch.workers.api.queries import Queries, json_response
from bluffwatch.workers.api.tokens import Authenticator
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.roles import Caller
from bluffwatch.workers.metrics.health import ProcessMetrics
from bluffwatch.workers.metrics.stored import StoredCollector, team_exposition

Handler = Callable[[Request, Caller], Awaitable[Response]]

_ANYONE = Caller("reader")


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())


class Api:
    """`app` is the ASGI application."""

    def __init__(
        self,
        backend: DirectBackend,
        authenticator: Authenticator,
        metrics: ProcessMetrics,
        settings: Settings,
    ) -> None:
        self._backend, self._authenticator, self._metrics = backend, authenticator, metrics
        self._version = version("bluffwatch")
        self.refusals = RefusalLog(metrics.registry)
        metrics.registry.register(StoredCollector(backend))
        self._scraping = asyncio.Lock()
        self._feeds = Feeds(backend, authenticator)
        self.otlp = OtlpRoutes(backend)
        ingest, queries, exports = Ingest(backend), Queries(backend), Exports(settings)
        handlers: dict[str, Handler] = {
            "send_events": ingest.events,
            "allow_events": ingest.handshake,
            "send_traces": self.otlp.traces,
            "send_logs": self.otlp.logs,
            "decide": Decider(backend).decide,
            "consensus": queries.consensus,
            "assess": queries.assess,
            "preview": queries.preview,
            "list_peers": queries.peers,
            "get_peer": queries.peer,
            "find_peer": queries.peer,
            "list_journal": queries.journal,
            "list_claims": queries.claims,
            "list_resolved": queries.resolved,
            "export_events": partial(exports.export, "events"),
            "export_claims": partial(exports.export, "claims"),
            "list_alerts": queries.alerts,
            "read_verdicts": partial(self._feeds.read, VERDICTS),
            "read_assessments": partial(self._feeds.read, ASSESSMENTS),
            "read_rejections": partial(self._feeds.read, REJECTIONS),
            "whoami": self._whoami,
            "metrics": self._exposition,
            "health": partial(_probe, metrics.why_unhealthy),
            "readiness": partial(_probe, metrics.why_not_ready),
            "openapi": _openapi,
        }
        handlers |= {each.name: partial(queries.ask, each) for each in OPERATIONS if each.ask}
        routes = [self._route(each, handlers[each.name]) for each in OPERATIONS]
        router = Router([*routes, *dashboard.routes()], redirect_slashes=False, default=_not_found)
        routed = ExceptionMiddleware(router, {405: _wrong_method})
        self.app: ASGIApp = SafetyMiddleware(routed, authenticator, self.refusals)

    def end_streams(self) -> None:
        self._feeds.closing = True

    def _route(self, operation: Operation, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            request.state.route = operation.path
            if operation.method == "POST" and operation.path in OTLP_PATHS:
                request.state.refusal = partial(status_response, request_headers=request.headers)
            if operation.roles is None:
                return await handler(request, _ANYONE)
            caller = self._authenticator.identify(request.headers.get("authorization"))
            request.state.sender = caller.subject_id
            if obstacle := operation.obstacle(caller):
                raise Refused("forbidden", obstacle)
            wanted: list[str] = []
            if operation.takes_team:
                request, wanted = without_teams(request)
            if caller.teams or wanted:
                caller = caller.within(await self._backend.current_policy(), wanted)
            return await handler(request, caller)

        path = operation.path.replace("}", ":text}")
        return Route(path, endpoint, methods=[operation.method], name=operation.name)

    async def _whoami(self, request: Request, caller: Caller) -> Response:
        identity = Identity(
            role="operator" if caller.role == "guest" else caller.role,
            guest=caller.role == "guest",
            subject_id=caller.subject_id,
            tokens=self._authenticator.required,
            runtime=self._backend.name,
            version=self._version,
            name=caller.name,
            teams=list(caller.teams) or None,
            may_send=[
                each.__struct_config__.tag for each in get_args(Event) if caller.may_send(each)
            ],
            may_use=[each.name for each in OPERATIONS if not each.obstacle(caller)],
        )
        return json_response(identity)

    async def _exposition(self, request: Request, caller: Caller) -> Response:
        def expose() -> tuple[bytes, str]:
            if not caller.teams:
                return self._metrics.exposition()
            return self._backend.ask(lambda fleet: team_exposition(fleet.state, caller.teams))

        # One at a time, since each may hold a thread for seconds.
        async with self._scraping:
            body, content_type = await asyncio.to_thread(expose)
        return Response(body, headers={"Content-Type": content_type})


async def _probe(trouble: Callable[[], str | None], request: Request, caller: Caller) -> Response:
    if why := trouble():
        raise Refused("unavailable", why)
    return json_response(Health())


async def _openapi(request: Request, caller: Caller) -> Response:
    return Response(openapi_json(), media_type=JSON)


async def _not_found(scope: Scope, receive: Receive, send: Send) -> None:
    raise Refused("not_found", "there is no such route: /openapi.json lists them")


async def _wrong_method(request: Request, exception: Exception) -> Response:
    assert isinstance(exception, HTTPException)
    # The router names only the methods of the first route with this path.
    methods = {each.method for each in OPERATIONS if each.path == request.url.path}
    allowed = ", ".join(sorted({*methods, *(exception.headers or {})["Allow"].split(", ")}))
    request.state.refusal = lambda error: error_response(error, {"Allow": allowed})
    raise Refused("method_not_allowed", f"use {allowed} here")
