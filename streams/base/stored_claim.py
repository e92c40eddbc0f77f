"""The stored form of a claim and of its resolution, and which of two resolutions stands."""

from typing import Final

from msgspec import Struct, structs

from bluffwatch.schemas.fields import Label, ResolverKind
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.stored_decision import StoredDecision

# How far the detector may test a claim. It is settled when the claim arrives, before any outcome.
TEST_FULLY: Final = 0  # The first of its question and its group.
TEST_IN_BIN: Final = 1  # A repeat, but the first in its confidence bin.
TEST_NEVER: Final = 2
# One of very many on its question. If their outcomes differ, they are not one question after all.
TEST_IF_MIXED: Final = 3

SETTLED: Final = -1  # Decided or expired.
AWAITED: Final = -2  # Not a claim yet: the cell holds a resolution that came first.


@fast_fields
class Ruling(Struct, array_like=True, omit_defaults=True, gc=False):
    """A resolution without its ids. A correction keeps the `time` of what it corrects."""

    outcome: bool | None
    time: int
    revision: int = 0
    resolver_id: str | None = None
    kind: ResolverKind | None = None
    # For a judge's ruling: how often the policy said that it errs. None if it is trusted.
    error: float | None = None
    # Whether its sender had no token. Format 1 did not say.
    guest: bool | None = None
    # The right answer's key. A claim's own ruling always has a plain outcome instead.
    answer: str | None = None
    # When it came, if it replaced another.
    revised: int | None = None
    # Whether the operator has voided it, so that any ruling may take its place.
    withdrawn: bool = False

    @property
    def came(self) -> int:
        return self.time if self.revised is None else self.revised


@fast_fields
class StoredClaim(Struct, array_like=True, omit_defaults=True, gc=False):
    """A claim as it is kept. Fields are stored by position: add new ones at the end only."""

    # None when the peer abstained or stated none.
    confidence: float | None
    time: int
    # The page that lists it among the open claims, or SETTLED, or AWAITED.
    page: int
    # How far the peer's clock was past `time` when the claim arrived, as with old history.
    # Its timers count from then, so that it cannot expire before its resolution is read.
    delay: int = 0
    domain: str | None = None
    question_id: str | None = None
    ruling: Ruling | None = None
    # `calibrated_confidence` as it stood before the outcome. None unless the claim is scored.
    believed: float | None = None
    # Its place among the peer's scored outcomes, and in the detector's history, from 1.
    score_number: int = 0
    test_number: int = 0
    critical: bool = False
    testing: int = TEST_FULLY
    # Set while the claim is in the queue of deadlines.
    waits_until: int | None = None
    overdue: bool = False
    expired: bool = False
    hindsight: bool = False
    # The binding stake, in millionths, and the account's generation when it was placed.
    stake: int = 0
    stake_generation: int = 0
    # The number of its latest journal row, from 1. Internal claims have none.
    journal_row: int = 0
    # Whether the evidence gate holds it at LIMITED_CONTEXT, and the confidence that the gate gave.
    limited: bool = False
    gated: float | None = None
    label: Label | None = None
    authorised: bool = False
    # How many new versions the peer had had when the claim arrived.
    version: int = 0
    decision: StoredDecision | None = None
    # Its `answer_key`.
    answer: str | None = None
    # Its place among the peer's claims that state a confidence, and among its domain's, from 1.
    ordinal: int = 0
    domain_ordinal: int = 0
    # How many outcomes the peer had when it arrived.
    scored_before: int = 0
    # A checksum of its statement, which tells a repeat from another claim under the same id.
    words: int | None = None
    # Whether it has a deadline, and yet is not in the queue of deadlines.
    has_deadline: bool = False
    # Whether nobody was expected to resolve it.
    exempt: bool = False
    # Whether its outcome was kept out of the peer's lessons.
    untaught: bool = False
    # How it counts against coverage now; see `calibration/coverage.py`.
    missing: int = 0
    disputed: bool = False
    # Another resolver's ruling that `ruling` outranks, such as a judge's label.
    overruled: Ruling | None = None
    # If it was drawn for a spot check: its chance of that, and the number of its review. Nothing
    # that an agent or a judge may read can depend on these, or on `test_number`, before the review.
    chance: float = 0.0
    review: int = 0
    tags: dict[str, str | int | float | bool] | None = None
    # The start of its statement, and its link, for as long as it may be shown as at fault.
    said: tuple[str | None, str | None] | None = None

    @property
    def is_decided(self) -> bool:
        return self.page == SETTLED and not self.expired

    @property
    def is_spot_checked(self) -> bool:
        """Whether it was drawn, and a trusted resolver has settled it."""
        ruling = self.ruling
        if not self.chance or ruling is None or not self.is_decided:
            return False
        return ruling.error is None and not ruling.withdrawn

    @property
    def judge_ruling(self) -> Ruling | None:
        """A judge's label, even if a trusted outcome has since outranked it."""
        for ruling in (self.ruling, self.overruled):
            if ruling is not None and ruling.error is not None:
                return None if ruling.outcome is None else ruling
        return None

    @property
    def tested(self) -> bool:
        return self.is_spot_checked if self.chance else self.test_number > 0

    @property
    def opened(self) -> int:
        return self.time + self.delay


CLAIM = CellKind("c", StoredClaim)


_WORDS = {True: "true", False: "false", None: "void"}


def supersede(old: Ruling | None, new: Ruling, peer_id: str | None) -> Ruling | None:
    """The ruling that now stands on a claim of `peer_id`, or None if `new` changes nothing.

    Whatever the revisions, anyone else's word outranks the peer's own, and a trusted resolver's
    outranks a judge's. Raises Refusal if two of one rank and revision disagree.
    """
    if old is None:
        return new
    was_own = peer_id is not None and old.resolver_id == peer_id
    if was_own != (peer_id is not None and new.resolver_id == peer_id):
        return new if was_own else None
    if old.withdrawn:
        outranks = True
    elif (old.error is None) != (new.error is None):
        outranks = new.error is None
    elif new.revision == old.revision and (new.outcome, new.answer) != (old.outcome, old.answer):
        said = _WORDS[old.outcome] if old.answer is None else "with another answer"
        raise Refusal(
            "conflict",
            f"already resolved {said} at revision {old.revision}: "
            "send a higher `revision` to correct it",
        )
    else:
        outranks = new.revision > old.revision
    if not outranks:
        return None
    # A guest can give any name, so it is never the sender who had a token.
    is_other = new.resolver_id != old.resolver_id or old.guest is False
    if new.guest and is_other and not old.withdrawn:
        raise Refusal(
            "unauthorised", "only the folder's own token may replace another resolver's outcome"
        )
    return structs.replace(new, time=old.time, revised=new.time)
