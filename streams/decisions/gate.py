"""The gate: it approves claims while the errors among them stay within a target rate.

Each approved claim that is checked earns a little, and each wrong one costs 1. The balance sets how
much risk the next claim may carry, and at -5 that is none. So the errors are bounded whatever the
estimate of risk is worth. `docs/decisions.md` states the bound.
"""

from math import exp2
from typing import Final

from msgspec import Struct

from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.stored_decision import StoredDecision

# How the gate has counted a claim. An excused one lost its outcome through no fault of its peer.
UNCHECKED: Final = 0
RIGHT: Final = 1
WRONG: Final = 2
EXCUSED: Final = 3
_CHECKED: Final = (RIGHT, WRONG)

# A check earns this part of the target, so that the fixed slack in the bound is soon repaid.
_AIM: Final = 0.9
_OVERDRAFT: Final = 5.0
# A peer cannot save up more, to spend when it turns bad.
_MOST_SAVED: Final = 10.0
# Outcomes come out of order, so this many approved claims may be skipped before any is charged.
_MAY_SKIP: Final = 10
# Approvals stop when this many in a row await their check, beyond what the peer's checks explain.
_MAY_WAIT: Final = 100
# A fair sample leaves a gap this many times its mean about twice in a billion.
_LONGEST_GAP: Final = 20
_COVERAGE_MEMORY: Final = 1024.0


@fast_fields
class Gate(Struct, array_like=True, omit_defaults=True, gc=False):
    """One peer's account under one target. Fields are stored by position.

    `sampled` means that the checked claims are a fair sample, so that the others are no warning.
    """

    claims: int = 0
    approved: int = 0
    # Checked claims, approved or not; the approved among them; and the wrong among those.
    all_checked: int = 0
    checked: int = 0
    wrong: int = 0
    # The newest claim that is checked or excused, and the approvals up to it.
    reached: int = 0
    approvals_reached: int = 0
    # Of the recent claims up to that one: how many there are, and how many have no outcome.
    recent: float = 0.0
    recent_skipped: float = 0.0
    # Approved claims up to that one with no outcome, and those that the balance counts as wrong.
    skipped: int = 0
    charged: int = 0
    # The approvals up to the newest approved claim that is checked, and lately the most that came
    # between a claim and its check.
    approvals_checked: int = 0
    longest_wait: float = 0.0
    balance: float = 0.0
    # What was lent to let a peer that was shut out come back.
    loan: float = 0.0
    # All that checks have earned, and the operator has forgiven or voided.
    earned: float = 0.0
    # The most errors that there can be among the approved claims, as of the last of them.
    bound: float = 0.0
    # Claims up to this one are no longer missed if they go unchecked.
    since: int = 0

    @property
    def skipped_share(self) -> float:
        share = self.recent_skipped / self.recent if self.recent_skipped else 0.0
        return share if share < 1.0 else 1.0

    def risk_allowed(self, target: float) -> float:
        return max(target * (1.0 + self.balance / _OVERDRAFT), 0.0)

    def is_waiting(self, sampled: bool) -> bool:
        """Whether approvals have run too far ahead of their checks."""
        ahead = self.approved - self.approvals_checked - _MAY_WAIT
        if ahead < 0:
            return False
        gap = self.reached / self.all_checked if sampled and self.all_checked else 0.0
        return ahead >= 2 * self.longest_wait + _LONGEST_GAP * gap

    def judge(self, risk: float, target: float, sampled: bool, decision: StoredDecision) -> str:
        """Fill in the decision, and return its reason. The gate does not change."""
        worst = risk
        if self.recent_skipped and not sampled:
            # The estimate knows only the outcomes that it was shown.
            worst += (1.0 - risk) * self.skipped_share
        if worst > target * (1.0 + self.balance / _OVERDRAFT):
            decision.deserving = worst <= target
            uncharged = self.balance + self.charged
            saved = uncharged if uncharged < _MOST_SAVED else _MOST_SAVED
            if risk <= target * (1.0 + saved / _OVERDRAFT):
                return "too_few_checked"
            return "recent_errors" if risk <= target else "high_risk"
        if self.approved - self.approvals_checked >= _MAY_WAIT and self.is_waiting(sampled):
            return "too_few_checked"
        decision.approved = True
        return "low_risk"

    def record(self, decision: StoredDecision) -> None:
        decision.number = self.claims = self.claims + 1
        if decision.approved:
            self.approved += 1
            awaited = self.approved - self.approvals_reached
            self.bound = self.earned + self.loan + _OVERDRAFT + _MAY_SKIP + awaited
        decision.approvals = self.approved

    def count(self, decision: StoredDecision, state: int, target: float, sampled: bool) -> None:
        """Count a claim's outcome, in place of whatever was counted for it before."""
        old, decision.counted = decision.counted, state
        if old == state:
            return
        checks = (state in _CHECKED) - (old in _CHECKED)
        self.all_checked += checks
        if (not old or not state) and decision.number > self.since:
            self._cover(decision, state)
        gain = 0.0
        if decision.approved:
            errors = (state == WRONG) - (old == WRONG)
            self.checked += checks
            self.wrong += errors
            self.earned += checks * _AIM * target + (state == EXCUSED) - (old == EXCUSED)
            gain = checks * _AIM * target - errors
            if checks > 0:
                # The wait fades slowly enough to outlast a batch of checks.
                wait, faded = float(self.approved - decision.approvals), self.longest_wait - 0.25
                self.longest_wait = wait if wait > faded else faded
                if decision.approvals > self.approvals_checked:
                    self.approvals_checked = decision.approvals
        elif decision.deserving and checks > 0 and self.balance < 0.0:
            # Each loan comes more slowly than the last, so their sum grows only as a logarithm.
            step = (_AIM * target - (state == WRONG)) * exp2(-self.loan / _OVERDRAFT)
            gain = max(step, -self.loan)
            self.loan += gain
        if gain or self.charged or self.skipped > _MAY_SKIP:
            self.settle(sampled, gain)

    def _cover(self, decision: StoredDecision, state: int) -> None:
        """A claim has gained its outcome, or lost it."""
        ahead = decision.number - self.reached
        if ahead <= 0:
            sign = -1 if state else 1
            skipped = self.recent_skipped + sign
            self.recent_skipped = skipped if skipped > 0.0 else 0.0
            self.skipped += sign * decision.approved
            return
        self.skipped += decision.approvals - self.approvals_reached - decision.approved
        self.reached, self.approvals_reached = decision.number, decision.approvals
        self.recent += ahead
        self.recent_skipped += ahead - 1
        if self.recent >= _COVERAGE_MEMORY:
            self.recent /= 2
            self.recent_skipped /= 2

    def settle(self, sampled: bool, gain: float = 0.0) -> None:
        """Add to the balance. A skipped claim counts as wrong until its outcome comes."""
        charged = 0 if sampled or self.skipped <= _MAY_SKIP else self.skipped - _MAY_SKIP
        self.balance += gain + self.charged - charged
        self.charged = charged
        if self.balance > _MOST_SAVED:
            self.loan = max(self.loan - (self.balance - _MOST_SAVED), 0.0)
            self.balance = _MOST_SAVED

    def write_off(self) -> None:
        """Stop waiting for the claims made so far. The bound rises by those that were approved."""
        self.earned += self.skipped + self.approved - self.approvals_reached
        self.since = self.reached = self.claims
        self.approvals_reached = self.approvals_checked = self.approved
        self.recent = self.recent_skipped = 0.0
        self.skipped = 0
        self.settle(sampled=False)

    def forgive(self) -> None:
        self.write_off()
        self.earned += self.loan + max(-self.balance, 0.0)
        self.balance, self.loan = max(self.balance, 0.0), 0.0
