"""What a rule may know besides its own record and the event."""

from dataclasses import dataclass, field
from typing import Final

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.base.times import UNDATED

TIMERS: Final = frozenset({"timers"})


@dataclass(slots=True)
class Context:
    """The fold reuses one of these, so a rule must not keep it."""

    peer_id: str = ""
    # While the fold works on a peer, this has the settings of the peer's team.
    policy: Policy = field(default_factory=Policy)
    policy_version: str = "default"
    cells: Cells = field(default_factory=Cells)
    # When the entry was appended, or its `at` in a replay or backfill. Entries from different
    # topics interleave, so this can fall from one to the next.
    time: int = UNDATED
    # The peer's clock, which never falls: every input has been read through this time. A timer
    # is due once the clock reaches it.
    clock: int = UNDATED
    # Set while history plays: when it was appended, or UNDATED in a replay. Retention counts from
    # this, so that a history that spans years is still known if it is sent again.
    appended: int | None = None
    # The secret from which claims are drawn for review. Only the fold has it.
    draw_key: str | None = None
    # What the fold must work out again after this entry: TIMERS, and guards' `kinds` of alert.
    dirty: frozenset[str] = frozenset()
