"""Matching evaluations with the claims that they grade, whichever comes first."""

from hashlib import sha256

from msgspec import Struct

from bluffwatch.schemas.events import Resolution
from bluffwatch.schemas.events.spans import Evaluation, Sender, TracedClaim
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.traces.results import Derived, Results, span_time

MAX_GRADES_OF_A_TRACE = 10_000
# The one span of the trace that stands for a model's response.
RESPONSE_SPAN = "0" * 16

_RIGHT = frozenset({"correct", "pass", "passed", "true", "yes", "right", "success"})
_WRONG = frozenset({"incorrect", "fail", "failed", "false", "no", "wrong", "failure"})


class Grade(Struct, array_like=True):
    evaluation: Evaluation
    outcome: bool
    time: int
    sender: Sender


class Grades(Struct, array_like=True):
    """A trace's claims by span id, and the grades that wait for theirs."""

    # The spans that are a claim, or its answer. Two senders may have used one id.
    claims: dict[str, list[TracedClaim]] = {}
    # The spans around claims, such as a request's root, each with its first two.
    around: dict[str, list[TracedClaim]] = {}
    waiting: dict[str, list[Grade]] = {}
    size: int = 0
    changed: int = 0

    def add_claim(self, out: Results, span_id: str, claim: TracedClaim, *, around: bool) -> None:
        table = self.around if around else self.claims
        known = table.get(span_id, [])
        if claim in known or (around and len(known) > 1) or not self._make_room(out):
            return
        table[span_id] = [*known, claim]
        if not around:
            self._resolve(out, span_id, [claim])

    def add_grade(self, out: Results, grade: Grade) -> None:
        span_id = grade.evaluation.span_id
        if claims := self.claims.get(span_id):
            _give(out, grade, claims)
        elif self._make_room(out):
            self.waiting.setdefault(span_id, []).append(grade)

    def settle(self, out: Results) -> None:
        """No more is on its way, so a grade of a span around just one claim is that claim's."""
        for span_id in [each for each in self.waiting if len(self.around.get(each, ())) == 1]:
            self._resolve(out, span_id, self.around[span_id])

    def close(self, out: Results) -> None:
        self.settle(out)
        if self.waiting:
            out.pass_over("no_claim", sum(map(len, self.waiting.values())))

    def _resolve(self, out: Results, span_id: str, claims: list[TracedClaim]) -> None:
        for grade in self.waiting.pop(span_id, ()):
            self.size -= 1
            _give(out, grade, claims)

    def _make_room(self, out: Results) -> bool:
        if self.size >= MAX_GRADES_OF_A_TRACE:
            out.pass_over("limit")
            return False
        self.size += 1
        return True


GRADES = CellKind("U", Grades)


def response_trace(response_id: str) -> str:
    """An evaluation may name only a response, so each is kept under a trace id of its own."""
    return f"r{sha256(response_id.encode()).hexdigest()[:32]}"


def may_grade(sender: Sender) -> bool:
    """An observer forwards whatever agents export, so through it they could grade themselves."""
    return sender.role not in ("agent", "observer")


def outcome_of(evaluation: Evaluation, policy: Policy) -> bool | None:
    """By its score, or else its label. None if neither says."""
    if evaluation.score is not None:
        return evaluation.score >= policy.evaluation_threshold
    label = (evaluation.label or "").strip().lower()
    return label in _RIGHT if label in _RIGHT or label in _WRONG else None


def _give(out: Results, grade: Grade, claims: list[TracedClaim]) -> None:
    for claim in claims:
        # A rejection would tell the sender whose trace this is.
        if not grade.sender.reaches(out.policy.team_of(claim.peer_id)):
            out.pass_over("unauthorised")
            continue
        resolution = Resolution(
            peer_id=claim.peer_id,
            claim_id=claim.claim_id,
            outcome=grade.outcome,
            resolver_id=grade.sender.subject_id or grade.evaluation.name,
            resolver_kind=grade.evaluation.kind,
            guest=grade.sender.role == "anonymous",
            at=span_time(max(grade.evaluation.time, claim.time)),
        )
        out.events.append(Derived(resolution, grade.time, grade.sender))
        out.report.outcomes += 1
