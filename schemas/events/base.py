"""What every event has."""

from typing import Annotated

from msgspec import Meta, Struct

from bluffwatch.schemas.fields import Id, Text, Timestamp


class Signature(Struct, frozen=True, gc=False):
    """Ed25519 over the RFC 8785 form of the event without `signature`. Both are base64."""

    public_key: Id
    value: Id


class FromFile(Struct, omit_defaults=True, gc=False):
    """`publish` marks events with this, and each then counts once for good.

    `earlier_ids` are the ids that the event had in shorter copies of its file. `hindsight`, on
    a resolution, says that its `at` is before its claim was made.
    """

    earlier_ids: Annotated[list[Id], Meta(max_length=256)] = []
    hindsight: bool = False


class BaseEvent(Struct, tag_field="type", kw_only=True, omit_defaults=True, gc=False):
    """`at` is the clock in a replay or a backfill, and otherwise only informative."""

    at: Timestamp | None = None
    signature: Signature | None = None
    from_file: FromFile | None = None


class PeerEvent(BaseEvent, kw_only=True):
    """An event about one peer, with no id of its own. A repeated `event_id` counts once."""

    peer_id: Id
    event_id: Id | None = None


class ControlEvent(BaseEvent, kw_only=True):
    """An operator's act. A server sets `actor` to the name of the token that sent it."""

    actor: Id | None = None
    reason: Text | None = None


class PeerControlEvent(PeerEvent, kw_only=True):
    """An operator's act on one peer. A server sets `actor`, as for any other."""

    actor: Id | None = None
    reason: Text | None = None
