"""The core's time: whole milliseconds since 1970, always taken from the ledger."""

from datetime import UTC, datetime, timedelta

# The time of events in a file that gives none. Nothing that began then expires by age.
UNDATED = 0
BEFORE_ALL = -(2**62)
NEVER = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_millis(when: datetime) -> int:
    since = when - _EPOCH
    return since.days * 86_400_000 + since.seconds * 1000 + since.microseconds // 1000


def to_datetime(millis: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=millis)


def moment(millis: int) -> datetime | None:
    """For a report: None where no real time is known."""
    return None if millis in (UNDATED, BEFORE_ALL, NEVER) else to_datetime(millis)


def after(start: int, seconds: float) -> int:
    return start + round(seconds * 1000)


def expiry(start: int, seconds: float) -> int:
    """When something that began at `start` has been kept long enough."""
    return NEVER if start == UNDATED else after(start, seconds)
