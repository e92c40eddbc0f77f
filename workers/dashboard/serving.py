"""The dashboard's files over HTTP."""

from hashlib import sha256

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bluffwatch.workers.dashboard.files import LOCKED_DOWN, MEDIA_TYPES, static_files

_HEADERS = {
    "Content-Security-Policy": (
        f"{LOCKED_DOWN}; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Revalidated at each load, so that an upgrade never leaves old modules beside new ones.
    "Cache-Control": "no-cache",
}


def file_routes() -> list[Route]:
    texts = static_files()
    tags = {name: f'"{sha256(text.encode()).hexdigest()[:20]}"' for name, text in texts.items()}

    async def send(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in texts:
            return PlainTextResponse("The dashboard has no such file.", 404, _HEADERS)
        headers = {**_HEADERS, "ETag": tags[name]}
        if request.headers.get("If-None-Match") == tags[name]:
            return Response(status_code=304, headers=headers)
        return Response(texts[name], 200, headers, MEDIA_TYPES[name.rpartition(".")[2]])

    return [Route(path, send, include_in_schema=False) for path in ("/", "/dashboard/{name}")]
