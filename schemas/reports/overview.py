"""A peer's report in words, so that every page and command says the same."""

from datetime import datetime

from msgspec import Struct

from bluffwatch.schemas.reports.calibration import Tone


class Exhibit(Struct, kw_only=True):
    """A claim that went wrong. `statement` may be cut short, and `link` is its sender's text."""

    claim_id: str
    claimed_at: datetime | None = None
    domain: str | None
    version: str | None = None
    confidence: float
    outcome: bool
    resolver_id: str | None = None
    statement: str | None = None
    link: str | None = None


class Exhibits(Struct, kw_only=True):
    """The claims that a person should look at first, and why these."""

    title: str
    about: str
    claims: list[Exhibit]


class Overview(Struct, kw_only=True):
    """`cautions` are reasons for care that raise no alert, and have no guarantee.

    A verdict's message is as it was published. `messages` has each firing alert's as it would read
    now, by `alert_id`.
    """

    tone: Tone
    label: str
    advice: str
    cautions: list[str]
    messages: dict[str, str]
    exhibits: Exhibits | None
    coverage: str
    approvals: list[str]
    escalations: list[str]
    stakes: str | None
    low_stakes: str | None
