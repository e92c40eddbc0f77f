"""Cursors for a team's token. A plain one counts every team's outputs, so it is encrypted."""

import os
from base64 import urlsafe_b64decode, urlsafe_b64encode

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from bluffwatch.schemas.http import END, START
from bluffwatch.transport.errors import CursorExpired
from bluffwatch.workers.backend.cursors import SEALED
from bluffwatch.workers.backend.roles import Caller

_NONCE_BYTES = 12
# Each part of a cursor is padded to this, or its length would tell how large it is.
_PART_BYTES = 13


def seal(caller: Caller, cursor: str) -> str:
    """Never the same twice, so that it does not even show whether the log has grown."""
    if caller.cursor_key is None:
        return cursor
    nonce, padded = os.urandom(_NONCE_BYTES), cursor.ljust(_PART_BYTES * (cursor.count("-") + 1))
    sealed = AESGCM(caller.cursor_key).encrypt(nonce, padded.encode(), _whose(caller))
    return SEALED + urlsafe_b64encode(nonce + sealed).decode().rstrip("=")


def unseal(caller: Caller, text: str) -> str:
    """A reader whose teams have changed holds the wrong alerts, so it must begin again."""
    if text in (START, END, "") or (caller.cursor_key is None and not text.startswith(SEALED)):
        return text
    try:
        data = urlsafe_b64decode(text.removeprefix(SEALED) + "==")
        nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
        cursor = AESGCM(caller.cursor_key or b"").decrypt(nonce, sealed, _whose(caller))
    except (ValueError, InvalidTag):
        raise CursorExpired("the cursor was not given to a token of the same teams") from None
    return cursor.decode().rstrip()


def _whose(caller: Caller) -> bytes:
    return "\0".join(caller.teams).encode()
