"""The gates as a `Guard`: one for ordinary claims, and one for critical ones."""

from collections.abc import Mapping

from msgspec import Struct

from bluffwatch.schemas.events import Claim
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.decisions import Approvals, DecisionReport
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.guard import Appraisal, Guard, Restart
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.stored_decision import StoredDecision
from bluffwatch.streams.decisions.gate import EXCUSED, RIGHT, UNCHECKED, WRONG, Gate


def is_sampled(policy: Policy) -> bool:
    """Whether the checked claims stand for the others."""
    return policy.fair_sample or policy.spot_check_rate > 0


def _state_of(claim: StoredClaim, policy: Policy) -> int:
    """Only a trusted resolver's word is a check, and with spot checks only on a drawn claim."""
    ruling = claim.ruling
    assert ruling is not None
    if ruling.withdrawn:
        return EXCUSED
    if ruling.outcome is None or ruling.error is not None:
        return UNCHECKED
    if policy.spot_check_rate and not claim.is_spot_checked:
        return UNCHECKED
    if not ruling.outcome or claim.disputed:
        return WRONG
    return EXCUSED if claim.hindsight else RIGHT


@fast_fields
class Decisions(Struct, Guard, array_like=True, omit_defaults=True, gc=False):
    ordinary: Gate | None = None
    critical: Gate | None = None

    @property
    def gates(self) -> list[Gate]:
        return [gate for gate in (self.ordinary, self.critical) if gate is not None]

    def judge(self, risk: float, critical: bool, policy: Policy, decision: StoredDecision) -> str:
        """Fill in the decision on a claim that nothing else puts in doubt, and give its reason."""
        gate = (self.critical if critical else self.ordinary) or Gate()
        if gate.all_checked < policy.min_sample_size and self._is_unproven(policy):
            return "too_few_checked"
        target = policy.critical_target_error_rate if critical else policy.target_error_rate
        return gate.judge(risk, target, is_sampled(policy), decision)

    def _is_unproven(self, policy: Policy) -> bool:
        return sum(gate.all_checked for gate in self.gates) < policy.min_sample_size

    def skipped_share(self, critical: bool, policy: Policy) -> float:
        """The part of the peer's recent claims that could be hidden failures."""
        gate = self.critical if critical else self.ordinary
        return 0.0 if gate is None or is_sampled(policy) else gate.skipped_share

    def on_claim(self, ctx: Context, event: Claim, seen: Appraisal, claim: StoredClaim) -> None:
        claim.decision = seen.decision
        if claim.confidence is None or seen.hindsight or claim.exempt:
            return
        if claim.critical:
            gate = self.critical = self.critical or Gate()
        else:
            gate = self.ordinary = self.ordinary or Gate()
        gate.record(seen.decision)

    def on_outcome(self, ctx: Context, claim: StoredClaim, outcome: bool | None) -> None:
        decision, policy = claim.decision, ctx.policy
        if decision is None or not decision.number:
            return
        gate = self.critical if claim.critical else self.ordinary
        assert gate is not None
        target = policy.critical_target_error_rate if claim.critical else policy.target_error_rate
        gate.count(decision, _state_of(claim, policy), target, is_sampled(policy))

    def on_correction(
        self, ctx: Context, claim: StoredClaim, old: bool | None, new: bool | None
    ) -> None:
        self.on_outcome(ctx, claim, new)

    def restart(self, ctx: Context, why: Restart) -> None:
        for gate in self.gates:
            gate.forgive()

    def change_policy(self, ctx: Context, old: Policy) -> None:
        sampled = is_sampled(ctx.policy)
        for gate in self.gates:
            if is_sampled(old) and not sampled:
                gate.write_off()
            gate.settle(sampled)

    def counts(self, policy: Policy) -> Mapping[str, int]:
        ordinary, critical = self.ordinary or Gate(), self.critical or Gate()
        return {
            "assessed": ordinary.claims + critical.claims,
            "approved": ordinary.approved + critical.approved,
            "approved_checked": ordinary.checked + critical.checked,
            "approved_wrong": ordinary.wrong + critical.wrong,
        }

    def summary(self, policy: Policy) -> tuple[float | None, int, float | None]:
        """Over both gates: the share approved, how many of those are checked, and their errors."""
        claims, approved, checked, wrong = self.counts(policy).values()
        return approved / claims if claims else None, checked, wrong / checked if checked else None

    def report(self, ctx: Context, claims: int) -> DecisionReport:
        policy = ctx.policy
        return DecisionReport(
            sampled=is_sampled(policy),
            ordinary=self._approvals(self.ordinary, policy.target_error_rate, policy),
            critical=self._approvals(self.critical, policy.critical_target_error_rate, policy),
        )

    def _approvals(self, gate: Gate | None, target: float, policy: Policy) -> Approvals:
        gate, sampled = gate or Gate(), is_sampled(policy)
        held_up = self._is_unproven(policy) or gate.is_waiting(sampled)
        allowed = 0.0 if held_up else gate.risk_allowed(target)
        # What `judge` would add for the skipped claims is taken off here.
        skipped = 0.0 if sampled else gate.skipped_share
        net = (allowed - skipped) / (1.0 - skipped) if allowed > skipped else 0.0
        return Approvals(
            target_error_rate=target,
            claims=gate.claims,
            approved=gate.approved,
            approved_share=gate.approved / gate.claims if gate.claims else None,
            checked=gate.checked,
            wrong=gate.wrong,
            error_rate=gate.wrong / gate.checked if gate.checked else None,
            error_bound=None if sampled else min(int(gate.bound), gate.approved),
            risk_allowed=net,
            too_few_checked=held_up or (not net and bool(gate.charged or allowed)),
        )
