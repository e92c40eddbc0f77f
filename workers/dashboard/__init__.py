"""The dashboard: static files that read the HTTP API, and the same files as a one-page report."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.routing import Route


def routes() -> "list[Route]":
    """`/` and `/dashboard/{name}`. They hold no data, so they need no token."""
    # Imported here so that writing a report does not load the web framework.
    from bluffwatch.workers.dashboard.serving import file_routes

    return file_routes()
