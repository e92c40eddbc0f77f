"""Ed25519 signatures on events, over the RFC 8785 form of the event without `signature`."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import Any

import rfc8785
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


def _signed_bytes(event: Mapping[str, Any]) -> bytes:
    return rfc8785.dumps({name: value for name, value in event.items() if name != "signature"})


def _decoded(text: str) -> bytes:
    # Only one spelling is allowed, or a replayed signature could pass for a new one.
    raw = b64decode(text, validate=True)
    if b64encode(raw).decode() != text:
        raise ValueError("not canonical base64")
    return raw


def sign(event: Mapping[str, Any], key: Ed25519PrivateKey) -> dict[str, Any]:
    """The event, as plain JSON values, with its `signature`. It must already have its `at`."""
    signature = {
        "public_key": b64encode(key.public_key().public_bytes_raw()).decode(),
        "value": b64encode(key.sign(_signed_bytes(event))).decode(),
    }
    return {**event, "signature": signature}


def is_signed_correctly(event: Mapping[str, Any]) -> bool:
    """Whether the signature matches the key that the event carries, whoever owns that key."""
    signature = event["signature"]
    try:
        key = Ed25519PublicKey.from_public_bytes(_decoded(signature["public_key"]))
        key.verify(_decoded(signature["value"]), _signed_bytes(event))
    except (InvalidSignature, ValueError):
        return False
    return True
