"""OTLP over HTTP. Every answer is in the request's own encoding."""

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response

from bluffwatch.schemas.http import Error
from bluffwatch.workers.api.bodies import media_type, read_body
from bluffwatch.workers.api.errors import JSON, error_response
from bluffwatch.workers.api.otlp.receiver import MAX_EXPORT_BYTES, Encoding, Receiver, status_code
from bluffwatch.workers.api.parameters import TracesQuery, parameters
from bluffwatch.workers.backend.backend import DirectBackend
from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.roles import Caller
from bluffwatch.workers.readers.traces.otlp_protobuf import Signal

PROTOBUF = "application/x-protobuf"
OTLP_PATHS = ("/v1/traces", "/v1/logs")
_ENCODINGS: dict[str, Encoding] = {PROTOBUF: "protobuf", JSON: "json"}


class OtlpRoutes:
    def __init__(self, backend: DirectBackend) -> None:
        self.receiver = Receiver(backend)

    async def traces(self, request: Request, caller: Caller) -> Response:
        peer = parameters(request, TracesQuery).peer_id
        return await self._export("traces", request, caller, peer)

    async def logs(self, request: Request, caller: Caller) -> Response:
        return await self._export("logs", request, caller, None)

    async def _export(
        self, signal: Signal, request: Request, caller: Caller, peer: str | None
    ) -> Response:
        encoding = _ENCODINGS.get(media_type(request.headers))
        if encoding is None:
            raise Refused("unsupported_media_type", f"OTLP is {PROTOBUF} or {JSON}")
        with self.receiver.holding(caller) as take:
            # The body gets no name here, so that it is freed once it has been read.
            reading = read_body(request, take, MAX_EXPORT_BYTES)
            reply = await self.receiver.export(signal, await reading, encoding, caller, take, peer)
        return _response(reply, request.headers)


def status_response(error: Error, request_headers: Headers) -> Response:
    """The error as the `Status` that OTLP asks for."""
    usual = error_response(error)
    status = Status(code=status_code(error.cause), message=error.message)
    response = _response(status, request_headers)
    response.status_code = usual.status_code
    for name, value in usual.headers.items():
        response.headers.setdefault(name, value)
    return response


def _response(message: Message, request_headers: Headers) -> Response:
    if media_type(request_headers) == JSON:
        return Response(json_format.MessageToJson(message, indent=None), media_type=JSON)
    return Response(message.SerializeToString(), media_type=PROTOBUF)
