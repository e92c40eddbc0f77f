"""The join of spans, over the files of one command."""

from collections.abc import Iterable

from msgspec import structs

from bluffwatch.schemas.events import Event, Spans
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.traces import TraceReport
from bluffwatch.streams.base.cells import Cells, cells_in
from bluffwatch.streams.base.times import to_millis
from bluffwatch.streams.traces.join import TraceJoin
from bluffwatch.streams.traces.results import Results

# A file does not say when its spans came, so each span that is read passes for a millisecond.
SPANS_WAITED = 500_000
_UNPACKED_CELLS = 5_000


class FileJoin:
    def __init__(self, policy: Policy) -> None:
        policy = structs.replace(policy, span_wait_seconds=SPANS_WAITED / 1000)
        self._packed: dict[str, bytes] = {}
        self._out = Results(Cells(cells_in(self._packed)), policy)
        self._join = TraceJoin()
        self._clock = 0

    @property
    def report(self) -> TraceReport:
        return self._out.report

    def take(self, events: Iterable[Spans]) -> list[Event]:
        """The events that one more document's spans settle, in order of time."""
        self._join.advance(self._out, self._clock)
        self._pack()
        now = self._clock
        for event in events:
            self._join.take(self._out, event, now, now)
            self._clock += len(event.spans)
        return _in_order(self._derived())

    def finish(self) -> list[Event]:
        self._join.finish(self._out)
        events = self._derived()
        self._join.close(self._out)
        return _in_order(events + self._derived())

    def _derived(self) -> list[Event]:
        out = self._out
        events: list[Event] = []
        while out.events:
            derived, out.events = out.events, []
            for each in derived:
                if isinstance(each.event, Spans):
                    self._join.take(out, each.event, self._clock, 0)
                else:
                    events.append(each.event)
        return events

    def _pack(self) -> None:
        if len(self._out.cells.loaded) > _UNPACKED_CELLS:
            for key, value in self._out.cells.take_changes().items():
                if value is None:
                    self._packed.pop(key, None)
                else:
                    self._packed[key] = value
            self._out = Results(self._out.cells, self._out.policy, self._out.events)


def _in_order(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: to_millis(event.at) if event.at else 0)
