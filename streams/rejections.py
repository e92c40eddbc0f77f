"""How a refusal is reported."""

from bluffwatch.schemas.limits import MAX_REJECTED_PAYLOAD_BYTES
from bluffwatch.schemas.outputs import Position, Rejection
from bluffwatch.streams.errors import Refusal
from bluffwatch.streams.times import to_datetime


def rejection(
    refusal: Refusal, position: Position, time: int, payload: bytes, peer_id: str | None = None
) -> Rejection:
    return Rejection(
        cause=refusal.cause,
        message=refusal.message,
        position=position,
        at=to_datetime(time),
        peer_id=peer_id,
        payload=payload[:MAX_REJECTED_PAYLOAD_BYTES].decode(errors="replace"),
        truncated=len(payload) > MAX_REJECTED_PAYLOAD_BYTES,
    )
