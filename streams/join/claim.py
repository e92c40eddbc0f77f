"""The stored form of a claim, and of the resolutions that rule on it."""

from typing import Final

from msgspec import Struct

from bluffwatch.streams.cells import CellKind

# How far the detector may test a claim. It is settled when the claim arrives, before any outcome.
TEST_FULLY: Final = 0  # The first of its question and its group.
TEST_IN_BIN: Final = 1  # A repeat, but the first in its confidence bin.
TEST_NEVER: Final = 2


class Ruling(Struct, array_like=True, omit_defaults=True, gc=False):
    """A resolution, without its address."""

    outcome: bool | None
    time: int
    revision: int = 0
    resolver_id: str | None = None


class StoredClaim(Struct, array_like=True, omit_defaults=True, gc=False):
    """A claim without its text. Fields are stored by position: add new ones at the end only."""

    # None when the peer abstained or stated none.
    confidence: float | None
    time: int
    # The page that lists it among the open claims, or -1 once it is settled.
    page: int
    domain: str | None = None
    question_id: str | None = None
    ruling: Ruling | None = None
    # `calibrated_confidence` as it stood before the outcome. None unless the claim is scored.
    believed: float | None = None
    # Its place among the peer's scored outcomes, and among its tested ones, from 1.
    score_number: int = 0
    test_number: int = 0
    critical: bool = False
    testing: int = TEST_FULLY
    # Set while the claim waits for its turn in deadline order.
    waits_until: int | None = None
    overdue: bool = False
    expired: bool = False
    hindsight: bool = False
    # The binding stake, in millionths, and the account's generation when it was placed.
    stake: int = 0
    stake_generation: int = 0
    # The number of its latest journal row, from 1. Internal claims have none.
    journal_row: int = 0
    # Whether the evidence gate holds it at LIMITED_CONTEXT.
    limited: bool = False


CLAIM = CellKind("c", StoredClaim)
