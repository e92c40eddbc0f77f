"""Registered keys: who may speak as a peer, a resolver or an observer."""

from base64 import b64encode, urlsafe_b64decode
from typing import Any

from msgspec import Struct

from bluffwatch.schemas.events import (
    Claim,
    Declaration,
    Event,
    Key,
    LateEvidence,
    Observation,
    Resolution,
)
from bluffwatch.streams.base.cells import CellKind, Cells
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.times import after, to_millis

MAX_KEYS_PER_SUBJECT = 8
MAX_SUBJECTS = 100_000
# A signed event is accepted for a day, and remembered for longer, so a replay counts once.
SIGNATURE_LIFE_SECONDS = 86_400
CLOCK_SKEW_SECONDS = 300

_ED25519_BYTES = 32
_PUBLIC_MEMBERS = {"OKP": ("crv", "x"), "EC": ("crv", "x", "y"), "RSA": ("n", "e")}


class Keyring(Struct):
    """One subject's keys, by key id."""

    # When it first had a key for events. From then on it must sign, even with every key revoked:
    # revoking a stolen key must not let anyone speak in its name.
    signs_since: int | None = None
    events: dict[str, str] = {}
    # When each of the last few revoked keys was revoked: events from before may still be unread.
    revoked: dict[str, int] = {}
    cards: dict[str, dict[str, Any]] = {}
    # When a key was last registered or revoked, so that older events in a backfill are ignored.
    changed: int | None = None


KEYRING = CellKind("*", Keyring)


class KeyCount(Struct, array_like=True):
    subjects: int = 0


class Keyrings:
    """A partition's keyrings, a cell for each subject. It is false while there are none."""

    def __init__(self, cells: Cells, count: KeyCount) -> None:
        self._cells = cells
        self._count = count

    def __len__(self) -> int:
        return self._count.subjects

    def get(self, subject_id: str | None) -> Keyring | None:
        if subject_id is None or not self._count.subjects:
            return None
        return self._cells.get(KEYRING, KEYRING.letter + subject_id)

    def put(self, subject_id: str, ring: Keyring) -> None:
        self._count.subjects += self.get(subject_id) is None
        self._cells.put(KEYRING.letter + subject_id, ring)


def check_key(key: Key) -> None:
    """Refuse a key event that could never work, before it reaches the ledger."""
    if key.revoked and key.jwk is None:
        return
    if key.jwk is None:
        raise Refusal("invalid", "a key needs its `jwk`, unless it is `revoked`")
    if "d" in key.jwk or "k" in key.jwk:
        raise Refusal("invalid", "`jwk` holds a secret: register the public key only")
    needed = _PUBLIC_MEMBERS.get(str(key.jwk.get("kty")))
    if needed is None or not all(isinstance(key.jwk.get(name), str) for name in needed):
        raise Refusal("invalid", "`jwk` is not a public OKP, EC or RSA JSON Web Key")
    # Anything else is of no use to a signature check, and might not fit the ledger's encoding.
    kept = ("kty", "alg", *needed)
    key.jwk = {name: key.jwk[name] for name in kept if isinstance(key.jwk.get(name), str)}
    if key.use == "events":
        _ed25519_of(key.jwk)


def _ed25519_of(jwk: dict[str, Any]) -> str:
    """The key as a signed event carries it."""
    try:
        raw = urlsafe_b64decode(jwk["x"] + "==") if jwk.get("crv") == "Ed25519" else b""
    except (ValueError, KeyError):
        raw = b""
    if len(raw) != _ED25519_BYTES:
        raise Refusal("invalid", "a key for events must be Ed25519")
    return b64encode(raw).decode()


def register(keyrings: Keyrings, key: Key, time: int, is_history: bool) -> None:
    known = keyrings.get(key.subject_id)
    ring = known or Keyring()
    if is_history and ring.changed is not None and time < ring.changed:
        return
    held = ring.events if key.use == "events" else ring.cards
    if key.revoked or key.jwk is None:
        if key.key_id not in held:
            raise Refusal("invalid", f"{key.subject_id!r} has no {key.use} key {key.key_id!r}")
        if key.use == "events":
            ring.revoked[ring.events[key.key_id]] = time
            ring.revoked = dict(list(ring.revoked.items())[-MAX_KEYS_PER_SUBJECT:])
        del held[key.key_id]
    elif key.key_id not in held and len(held) >= MAX_KEYS_PER_SUBJECT:
        raise Refusal("limit", f"at most {MAX_KEYS_PER_SUBJECT} keys at once: revoke one first")
    elif known is None and len(keyrings) >= MAX_SUBJECTS:
        raise Refusal("limit", f"at most {MAX_SUBJECTS} subjects can have keys")
    elif key.use == "card":
        ring.cards[key.key_id] = key.jwk
    else:
        ring.events[key.key_id] = _ed25519_of(key.jwk)
        if ring.signs_since is None:
            ring.signs_since = time
    ring.changed = time
    keyrings.put(key.subject_id, ring)


def speaker_of(event: Event) -> str | None:
    """Whom the event speaks as, or None for the operator."""
    if type(event) is Observation:
        return event.observer_id
    if type(event) is Resolution:
        return event.resolver_id
    return event.peer_id if isinstance(event, (Claim, LateEvidence, Declaration)) else None


def authenticate(keyrings: Keyrings, event: Event, time: int) -> str | None:
    """Refuse an event that its speaker did not sign. Returns the signature, if one was needed.

    Intake has already checked the signature against the key that the event carries.
    """
    speaker = speaker_of(event)
    ring = keyrings.get(speaker)
    if ring is None or ring.signs_since is None or time < ring.signs_since:
        return None
    if event.signature is None or event.at is None:
        raise Refusal("unauthorised", f"{speaker!r} has a registered key, and this is not signed")
    public_key = event.signature.public_key
    if public_key not in ring.events.values() and time >= ring.revoked.get(public_key, time):
        raise Refusal("unauthorised", f"the signing key is not registered for {speaker!r}")
    signed = to_millis(event.at)
    if time > after(signed, SIGNATURE_LIFE_SECONDS):
        raise Refusal("stale", "the event was signed more than a day ago: sign it again")
    if signed > after(time, CLOCK_SKEW_SECONDS):
        raise Refusal("stale", "the signed `at` is in the future: check the sender's clock")
    return event.signature.value
