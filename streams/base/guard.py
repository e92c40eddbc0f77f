"""The interface between the fold and a guard."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal

from msgspec import Struct, field

from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.fields import Kind
from bluffwatch.schemas.outputs import AssessmentBody
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.stored_decision import StoredDecision
from bluffwatch.streams.base.times import NEVER

# The keys that the operator registered for a peer's agent card, by key id.
CardKeys = Mapping[str, dict[str, Any]]
Restart = Literal["new_version", "pardon"]


@fast_fields
class Appraisal(Struct, gc=False):
    """What the fold has worked out about a new claim before any guard records it."""

    # Whether the claim was made after its outcome was known.
    hindsight: bool
    stake_binding: bool
    # For an external claim only: what its evidence lacks.
    missing: tuple[str, ...] | None = None
    # Its `calibrated_confidence`, if it states a confidence.
    believed: float | None = None
    # The calibration guard's standing for it, and the version of the peer that made it.
    standing: str = ""
    version: str = ""
    # Whether to act on it, and why.
    decision: StoredDecision = field(default_factory=StoredDecision)
    decision_reason: str = ""
    # The gravest finding that bears on all its peer's claims.
    finding: Finding | None = None


class Guard:
    """One check on a peer. A guard is a Struct that is stored in the peer, with these hooks.

    Override only the hooks that you need. When a hook may have changed the findings, it adds
    `kinds` to `ctx.dirty`; when it may have changed `due`, it adds TIMERS. Data that grows goes in
    `ctx.cells`, and the guard deletes its own old cells in `advance`.
    """

    __slots__ = ()

    # The kinds of alert that it raises, and the types of event that `take` is given.
    kinds: ClassVar[frozenset[Kind]] = frozenset()
    events: ClassVar[tuple[type, ...]] = ()
    # Whether its timer is a grace period: a short wait for an event that may be on its way.
    has_grace: ClassVar[bool] = False

    def take(self, ctx: Context, event: Any, card_keys: CardKeys, signed: bool) -> None:
        """Take in one of its `events`, or raise Refusal with nothing changed."""

    def assess(self, ctx: Context, event: Claim, seen: Appraisal, body: AssessmentBody) -> None:
        """Add to a claim's assessment. This also serves dry runs, so it must record nothing."""

    def on_claim(self, ctx: Context, event: Claim, seen: Appraisal, claim: StoredClaim) -> None:
        """Record a new claim."""

    def on_outcome(self, ctx: Context, claim: StoredClaim, outcome: bool | None) -> None:
        """Record a claim's first outcome. It is None if void, or if the claim was hindsight."""

    def on_correction(
        self, ctx: Context, claim: StoredClaim, old: bool | None, new: bool | None
    ) -> None:
        """Replace an outcome that `on_outcome` or an earlier correction gave."""

    def on_expiry(self, claim: StoredClaim) -> None:
        """A claim has been open too long. It may still get an outcome later."""

    def due(self, policy: Policy) -> int:
        """When `advance` next has work to do."""
        return NEVER

    def advance(self, ctx: Context) -> None:
        """Do all that is due at `ctx.clock`, which may be nothing. `due` must then be later."""

    def in_grace(self) -> bool:
        """Whether a grace period is running now."""
        return False

    def end_history(self, ctx: Context) -> None:
        """A replay or backfill has ended, so no event is still on its way."""

    # After `end_history` and each of the next four, the fold checks findings and timers itself.

    def restart(self, ctx: Context, why: Restart) -> None:
        """Stop holding the peer's past against it."""

    def pardon(self, ctx: Context, finding: Finding) -> None:
        """Stop holding one of its findings against the peer."""
        self.restart(ctx, "pardon")

    def retire(self) -> None:
        """The peer has been retired. The fold ends its alerts."""

    def change_policy(self, ctx: Context, old: Policy) -> None:
        """Bring the record under `ctx.policy`."""

    def migrate(self, ctx: Context) -> None:
        """Convert a record of format 1, and its cells. This runs once, before any other hook."""

    def forget(self, ctx: Context) -> Iterator[None]:
        """Delete all its cells and index entries, and yield after each hundred or so.

        The fold may stop at any yield, store the record, and later call this afresh.
        """
        return iter(())

    def counts(self, policy: Policy) -> Mapping[str, int]:
        """What it adds to its partition's running counts now, under a few fixed names."""
        return {}

    def findings(self, policy: Policy) -> list[Finding]:
        """Everything that should be firing now."""
        return []

    def ending(self, gone: Finding, policy: Policy) -> Ending:
        """What the verdict says when one of its findings is gone."""
        return Ending(verdict=gone.verdict, directive="PROCEED", message="The finding has ended.")

    def report(self, ctx: Context, claims: int) -> Struct | None:
        """Its part of the `PeerReport`, if it has one. The peer has made `claims` claims."""
        return None
