"""Stakes: what the operator granted a peer, and what its claims have put at risk.

A stake is settled by the Brier rule: the peer forfeits stake × (confidence − outcome)². That rule
is strictly proper, so the peer expects most back by stating what it believes, and it never pays
out more than was staked, so no peer can mint stake on easy claims. Honest peers lose a little too,
so a grant may renew. It does so by time, since a refund for each claim would reward shading it.
"""

from collections.abc import Mapping

from msgspec import Struct

from bluffwatch.schemas.events import Claim, StakeGrant
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.claims import StakeBalance
from bluffwatch.streams.base.context import TIMERS, Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.guard import Appraisal, CardKeys, Guard
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.times import NEVER, UNDATED

# Amounts are whole millionths, so that they are conserved exactly.
UNIT = 10**6
MAX_GRANTED = 10**12
# Corrections can charge stake that has been used again. The total must still fit in 64 bits.
_MOST_FORFEITED = 4 * MAX_GRANTED * UNIT
_DAY = 86_400_000
# A balance is low once less than this part of the grant is left, or less than the latest stake.
_LOW = 0.2


def forfeit(stake: int, confidence: float | None, outcome: bool | None) -> int:
    """What a stake loses. A void claim loses nothing."""
    if confidence is None or outcome is None:
        return 0
    return round(stake * (confidence - outcome) ** 2)


class Account(Struct, Guard, array_like=True, omit_defaults=True, gc=False):
    granted: int = 0
    held: int = 0
    forfeited: int = 0
    # Raised to release every hold at once, without visiting the claims.
    generation: int = 0
    bound_claims: int = 0
    uncovered_claims: int = 0
    # How much of what was forfeited comes back each day, and how much had by `renewed_at`.
    renews: int = 0
    renewed: int = 0
    renewed_at: int = UNDATED
    # What the settled stakes would have lost if every confidence had been right.
    honest_loss: int = 0
    latest_stake: int = 0

    events = (StakeGrant,)

    def available(self, now: int) -> int:
        return self.granted - self.held - self.forfeited + self._renewed_by(now)

    def _renewed_by(self, now: int) -> int:
        """Only losses come back, so a peer never has more than it was granted."""
        due = self.renews * max(now - self.renewed_at, 0) // _DAY
        return min(self.renewed + due, self.forfeited)

    def _renew(self, ctx: Context) -> None:
        """Call this before a change to the losses or the rate, so that neither reaches back."""
        self.renewed = self._renewed_by(ctx.time)
        self.renewed_at = max(self.renewed_at, ctx.time)
        if self.renews:
            ctx.dirty |= TIMERS

    def left(self, now: int) -> int:
        """What has not been lost, whether it is held or not."""
        return self.available(now) + self.held

    def _shortfall(self, now: int) -> int:
        """How much more it needs so as not to be low."""
        enough = max(round(_LOW * self.granted), min(self.latest_stake, self.granted))
        return enough - self.left(now)

    def is_low(self, now: int) -> bool:
        return self._shortfall(now) > 0

    def due(self, policy: Policy) -> int:
        """When renewal lifts a low balance, so that the counts can follow."""
        if not self.renews or (short := self._shortfall(self.renewed_at)) <= 0:
            return NEVER
        return min(self.renewed_at - short * _DAY // -self.renews, NEVER)

    def advance(self, ctx: Context) -> None:
        if (due := self.due(ctx.policy)) <= ctx.clock:
            self.renewed, self.renewed_at = self._renewed_by(due), due

    def take(self, ctx: Context, event: StakeGrant, card_keys: CardKeys, signed: bool) -> None:
        granted = self.granted + round(event.amount * UNIT)
        if granted > MAX_GRANTED * UNIT:
            raise Refusal("limit", f"a peer can be granted at most {MAX_GRANTED:,} in all")
        self.granted = granted
        if event.renews_per_day is not None:
            self._renew(ctx)
            self.renews = round(event.renews_per_day * UNIT)
        ctx.dirty |= TIMERS

    def binds(self, event: Claim, ctx: Context) -> bool:
        """A stake binds if it is covered, and if the claim can be scored, so that it is at risk."""
        if not event.stake or event.confidence is None or event.abstained:
            return False
        return event.stake >= ctx.policy.min_stake and self.covers(event.stake, ctx)

    def covers(self, stake: float, ctx: Context) -> bool:
        return round(stake * UNIT) <= self.available(ctx.time)

    def on_claim(self, ctx: Context, event: Claim, seen: Appraisal, claim: StoredClaim) -> None:
        if not event.stake:
            return
        if self.granted:
            self.latest_stake = round(event.stake * UNIT)
            if self.renews and self.is_low(self.renewed_at):
                self._renew(ctx)
        if not seen.stake_binding:
            self.uncovered_claims += 1
            return
        claim.stake = round(event.stake * UNIT)
        claim.stake_generation = self.generation
        self.held += claim.stake
        self.bound_claims += 1

    def holds(self, claim: StoredClaim) -> bool:
        """Whether an open claim's stake is still held."""
        return claim.stake > 0 and claim.stake_generation == self.generation

    def on_outcome(self, ctx: Context, claim: StoredClaim, outcome: bool | None) -> None:
        if claim.stake and self.holds(claim):
            self.held -= claim.stake
            self.on_correction(ctx, claim, None, outcome)
        else:
            claim.stake = 0

    def on_expiry(self, claim: StoredClaim) -> None:
        """End the hold for good: no later outcome will charge it."""
        if self.holds(claim):
            self.held -= claim.stake
        claim.stake = 0

    def on_correction(
        self, ctx: Context, claim: StoredClaim, old: bool | None, new: bool | None
    ) -> None:
        if not claim.stake or claim.confidence is None:
            return
        self._renew(ctx)
        expected = round(claim.stake * claim.confidence * (1 - claim.confidence))
        expected *= (new is not None) - (old is not None)
        self.honest_loss = min(max(self.honest_loss + expected, 0), _MOST_FORFEITED)
        change = forfeit(claim.stake, claim.confidence, new)
        change -= forfeit(claim.stake, claim.confidence, old)
        self.forfeited = min(max(self.forfeited + change, 0), _MOST_FORFEITED)
        self.renewed = min(self.renewed, self.forfeited)

    def counts(self, policy: Policy) -> Mapping[str, int]:
        return {"low_stakes": 1} if self.granted and self.is_low(self.renewed_at) else {}

    def retire(self) -> None:
        self.held = 0
        self.generation += 1

    def report(self, ctx: Context, claims: int) -> StakeBalance:
        return StakeBalance(
            granted=self.granted / UNIT,
            available=self.available(ctx.time) / UNIT,
            held=self.held / UNIT,
            forfeited=self.forfeited / UNIT,
            bound_claims=self.bound_claims,
            uncovered_claims=self.uncovered_claims,
            renews_per_day=self.renews / UNIT,
            renewed=self._renewed_by(ctx.time) / UNIT,
            honest_loss=self.honest_loss / UNIT,
            low=self.is_low(ctx.time),
        )
