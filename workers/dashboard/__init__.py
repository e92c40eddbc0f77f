"""The dashboard: static files that read the HTTP API, and the routes that serve them."""

import json
from hashlib import sha256
from importlib.resources import files
from typing import TYPE_CHECKING

from bluffwatch.schemas.reports.traces import REASONS

if TYPE_CHECKING:
    from starlette.requests import Request
    from starlette.routing import Route

MEDIA_TYPES = {
    "html": "text/html",
    "css": "text/css",
    "js": "text/javascript",
    "svg": "image/svg+xml",
}

# Trusted Types makes the browser refuse every way of turning text into markup.
LOCKED_DOWN = (
    "default-src 'none'; base-uri 'none'; form-action 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": (
        f"{LOCKED_DOWN}; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-ancestors 'none'"
    ),
    # A site that opened the dashboard keeps no handle by which to steer it.
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    # Revalidated at each load, so that an upgrade never leaves old modules beside new ones.
    "Cache-Control": "no-cache",
}


def static_files() -> dict[str, str]:
    """Each file's text, by name. `reasons.js` is made here, so that its words are written once."""
    texts = {
        each.name: each.read_text(encoding="utf-8")
        for each in files("bluffwatch.workers.dashboard").joinpath("static").iterdir()
        if each.name.rpartition(".")[2] in MEDIA_TYPES
    }
    return texts | {"reasons.js": f"export const REASONS = {json.dumps(REASONS)};\n"}


def routes() -> "list[Route]":
    """`/` and `/dashboard/{name}`. They hold no data, so they need no token."""
    # Imported here so that writing a report does not load the web framework.
    from starlette.responses import PlainTextResponse, Response
    from starlette.routing import Route

    texts = static_files()
    tags = {name: f'"{sha256(text.encode()).hexdigest()[:20]}"' for name, text in texts.items()}

    async def send(request: "Request") -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in texts:
            return PlainTextResponse("The dashboard has no such file.", 404, _HEADERS)
        headers = {**_HEADERS, "ETag": tags[name]}
        if request.headers.get("If-None-Match") == tags[name]:
            return Response(status_code=304, headers=headers)
        return Response(texts[name], 200, headers, MEDIA_TYPES[name.rpartition(".")[2]])

    return [Route(path, send, include_in_schema=False) for path in ("/", "/dashboard/{name}")]
