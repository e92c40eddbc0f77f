"""What a check found."""

from typing import Literal

from msgspec import Struct


class Check(Struct, frozen=True):
    """A `problem` stops bluffwatch or loses events. A `warning` is a risk, or could not be told."""

    status: Literal["ok", "warning", "problem"]
    subject: str
    found: str
    fix: str | None = None


def ok(subject: str, found: str) -> Check:
    return Check("ok", subject, found)


def warning(subject: str, found: str, fix: str | None = None) -> Check:
    return Check("warning", subject, found, fix)


def problem(subject: str, found: str, fix: str | None = None) -> Check:
    return Check("problem", subject, found, fix)
