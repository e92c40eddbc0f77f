"""The server that --url and --token name."""

from typing import Any

import httpx

from bluffwatch.transport.http import client_options
from bluffwatch.transport.settings import BadSetting, Settings


def remote_options(settings: Settings) -> dict[str, Any]:
    """Arguments for an httpx client. Raises BadSetting, whose message holds neither value."""
    text, token = settings.require("url"), (settings.token or "").strip()
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise BadSetting("--url must be like http://127.0.0.1:8400")
    if not (token.isascii() and token.isprintable()):
        raise BadSetting("the token holds characters that no token has")
    return client_options(str(url), token)
