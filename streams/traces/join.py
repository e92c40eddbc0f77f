"""The join's state and timers. A partition's fold has one, and so has a run over files."""

from msgspec import Struct, field, msgpack

from bluffwatch.schemas.events import Spans
from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.base.times import NEVER, after
from bluffwatch.streams.traces.attribution import TRACE, Attribution, Trace
from bluffwatch.streams.traces.grading import (
    GRADES,
    RESPONSE_SPAN,
    Grade,
    Grades,
    may_grade,
    outcome_of,
)
from bluffwatch.streams.traces.queue import Waiter, WaitQueue
from bluffwatch.streams.traces.results import Results, count_recent

# Two batches of a stock exporter.
BRIEF_WAIT_SECONDS = 10
# A trace that never goes quiet has its waits ended after this many times `span_wait_seconds`.
LONGEST_WAITS = 12
MAX_TRACE_BYTES = 2 * 2**20
# A timer that is this late shows an outage, during which no span could come.
OUTAGE_SECONDS = 120
# How many waits end at one tick, and with each arrival, so that memory stays flat.
_STEP_OF_A_TICK = 5000
_STEP_OF_AN_ARRIVAL = 4
_REQUEUE_MILLIS = 1000


def trace_key(event: Spans) -> str:
    """An agent's or a team's spans are kept apart, so that none can pose as another's parent."""
    own = event.sender.subject_id if event.sender.role == "agent" else ""
    return TRACE.key("", f"{event.trace_id}{own}{event.sender.realm}")


def cells_of(event: Spans) -> list[str]:
    """The cells that taking this event is likely to read."""
    keys = [trace_key(event)] if event.spans else []
    if event.claim or event.evaluations or any(span.role == "agent" for span in event.spans):
        keys.append(GRADES.key("", event.trace_id))
    return keys


class TraceJoin(Struct, array_like=True):
    """All else is in cells, so neither this nor memory grows with what is waiting."""

    brief: WaitQueue = field(default_factory=lambda: WaitQueue("brief"))
    traces: WaitQueue = field(default_factory=lambda: WaitQueue("traces"))
    grades: WaitQueue = field(default_factory=lambda: WaitQueue("grades"))
    # How many events it has derived. This numbers them, so that the ledger can drop repeats.
    derived: int = 0

    def due(self, policy: Policy) -> int:
        waits = self._waits(policy)
        return min((after(q.since, seconds) for q, seconds in waits if q), default=NEVER)

    def in_grace(self, policy: Policy, clock: int) -> bool:
        """Whether some wait is only seconds from its end."""
        return self.due(policy) <= after(clock, BRIEF_WAIT_SECONDS) or bool(self.brief)

    def take(self, out: Results, event: Spans, time: int, clock: int) -> None:
        if event.reading is not None:
            out.note_reading(event.reading)
        if event.spans and event.sender.role != "resolver":
            self._take_spans(out, event, time)
        if event.claim is not None:
            grades = self._grades(out, event.trace_id, time)
            grades.add_claim(out, RESPONSE_SPAN, event.claim, around=False)
        self._take_evaluations(out, event, time)
        self.advance(out, clock, _STEP_OF_AN_ARRIVAL)

    def advance(self, out: Results, clock: int, most: int = _STEP_OF_A_TICK) -> None:
        """End the waits that are over at `clock`, and the oldest if there are too many."""
        for queue, seconds in self._waits(out.policy):
            surplus = queue.end - queue.first - out.policy.max_waiting_traces
            if surplus <= 0 and queue.since > clock - seconds * 1000:
                continue
            if surplus > 0:
                over = queue.pop(out.cells, NEVER, min(surplus, most))
            else:
                over = queue.pop(out.cells, after(clock, -seconds), most)
            out.cells.prefetch(key for _, key in over)
            for waiter in over:
                self._end_wait(out, queue, waiter, clock)

    def finish(self, out: Results) -> None:
        """Nothing more is coming. Afterwards, take any `Spans` that this derives, and `close`."""
        for queue in (self.brief, self.traces):
            for waiter in queue.pop(out.cells, NEVER, len(queue)):
                self._end_wait(out, queue, waiter, waiter[0])

    def close(self, out: Results) -> None:
        for waiter in self.grades.pop(out.cells, NEVER, len(self.grades)):
            self._end_wait(out, self.grades, waiter, waiter[0])

    def _waits(self, policy: Policy) -> tuple[tuple[WaitQueue, float], ...]:
        return (
            (self.brief, min(BRIEF_WAIT_SECONDS, policy.span_wait_seconds)),
            (self.traces, policy.span_wait_seconds),
            (self.grades, policy.evaluation_wait_seconds),
        )

    def _take_spans(self, out: Results, event: Spans, time: int) -> None:
        key = trace_key(event)
        trace = out.cells.get(TRACE, key) or Trace(event.trace_id, time)
        rules = Attribution(trace, out)
        rules.add(event, time)
        trace.size += len(msgpack.encode(event.spans))
        if trace.size > MAX_TRACE_BYTES:
            rules.end_all_waits()
            trace = Trace(trace.trace_id, time, trace.queued)
        if trace.queued is None or time - trace.queued >= _REQUEUE_MILLIS:
            trace.queued = time
            self.traces.push(out.cells, time, key)
        if rules.needs_timer:
            self.brief.push(out.cells, time, key)
        out.cells.put(key, trace)
        self._note_claims(rules, time)

    def _take_evaluations(self, out: Results, event: Spans, time: int) -> None:
        for evaluation in event.evaluations:
            count_recent(out.report.evaluations, evaluation.name)
            outcome = outcome_of(evaluation, out.policy)
            if evaluation.name != out.policy.correct_evaluation:
                out.pass_over("other_evaluation")
            elif not may_grade(event.sender):
                out.pass_over("unauthorised")
            elif outcome is None:
                out.pass_over("no_grade")
            else:
                grades = self._grades(out, event.trace_id, time)
                grades.add_grade(out, Grade(evaluation, outcome, time, event.sender))
                self._settle_later(out, event.trace_id, grades, time)

    def _note_claims(self, rules: Attribution, time: int) -> None:
        if rules.gradable:
            out, trace_id = rules.out, rules.trace.trace_id
            grades = self._grades(out, trace_id, time)
            for span_id, claim, around in rules.gradable:
                grades.add_claim(out, span_id, claim, around=around)
            self._settle_later(out, trace_id, grades, time)

    def _grades(self, out: Results, trace_id: str, time: int) -> Grades:
        key = GRADES.key("", trace_id)
        grades = out.cells.get(GRADES, key)
        if grades is None:
            grades = Grades()
            self.grades.push(out.cells, time, key)
        out.cells.put(key, grades)
        return grades

    def _settle_later(self, out: Results, trace_id: str, grades: Grades, time: int) -> None:
        if grades.waiting and grades.around and time > grades.changed:
            grades.changed = time
            self.brief.push(out.cells, time, GRADES.key("", trace_id))

    def _end_wait(self, out: Results, queue: WaitQueue, waiter: Waiter, clock: int) -> None:
        since, key = waiter
        if key.startswith(TRACE.letter):
            if trace := out.cells.get(TRACE, key):
                self._end_wait_of_trace(out, queue, waiter, trace, clock)
        elif grades := out.cells.get(GRADES, key):
            if queue is self.grades:
                grades.close(out)
                out.cells.delete(key)
            elif since >= grades.changed:
                grades.settle(out)
                grades.changed = 0
                out.cells.put(key, grades)

    def _end_wait_of_trace(
        self, out: Results, queue: WaitQueue, waiter: Waiter, trace: Trace, clock: int
    ) -> None:
        (since, key), wait = waiter, out.policy.span_wait_seconds
        rules = Attribution(trace, out)
        out.cells.put(key, trace)
        if queue is self.brief:
            rules.end_brief_waits(since)
        elif since != trace.queued:
            if after(trace.began, wait * (LONGEST_WAITS - 1)) <= since:
                trace.began = since
                rules.end_all_waits()
        elif trace.waiting and not trace.reprieved and after(since, wait + OUTAGE_SECONDS) < clock:
            trace.queued, trace.reprieved = clock, True
            self.traces.push(out.cells, clock, key)
        else:
            rules.end_all_waits()
            out.cells.delete(key)
        self._note_claims(rules, max(since, clock))
