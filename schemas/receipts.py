"""Digests that anyone can check.

Canonical JSON here is UTF-8 with sorted keys, no spaces, and floats in their shortest form that
reads back exactly. An output is published as its canonical JSON with one member added last,
`manifest_digest`: the SHA-256 of that JSON.
"""

from binascii import hexlify
from hashlib import sha256

from msgspec import json

canonical_json = json.Encoder(order="sorted").encode

_DIGEST_MEMBER = b',"manifest_digest":"'


def digest(value: object) -> str:
    """SHA-256, in hex, of the value's canonical JSON."""
    return sha256(canonical_json(value)).hexdigest()


def seal(body: bytes) -> bytes:
    """Add the digest to the canonical JSON of an output."""
    return b"".join((body[:-1], _DIGEST_MEMBER, hexlify(sha256(body).digest()), b'"}'))


def is_intact(output: bytes | str) -> bool:
    """Whether a published assessment or verdict still matches its `manifest_digest`."""
    members = json.decode(output, type=dict[str, object])
    return members.pop("manifest_digest", None) == digest(members)
