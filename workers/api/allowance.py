"""Bounds on what requests may hold at once."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from starlette.requests import Request

from bluffwatch.workers.backend.errors import Refused
from bluffwatch.workers.backend.roles import Caller


class Allowance:
    """A total, of which one subject or team gets a quarter, so that it cannot starve the rest.

    For the event loop's thread only.
    """

    def __init__(self, total: int, complaint: str) -> None:
        self._total = total
        self._complaint = complaint
        self._held = 0
        self._held_by: Counter[Caller] = Counter()

    def share_of(self, caller: Caller) -> int:
        return self._total if caller.subject_id is None and not caller.teams else self._total // 4

    def until_answered(
        self, request: Request, caller: Caller, amount: int = 1
    ) -> Callable[[int], None]:
        """`holding`, until the answer has been sent or its connection has ended."""
        held: ExitStack = request.state.held
        return held.enter_context(self.holding(caller, amount))

    @contextmanager
    def holding(self, caller: Caller, amount: int = 1) -> Iterator[Callable[[int], None]]:
        """Gives a function that takes more. Both refuse with `overloaded`."""
        share = self.share_of(caller)
        taken = 0

        def take(more: int) -> None:
            nonlocal taken
            if self._held + more > self._total or self._held_by[caller] + more > share:
                raise Refused("overloaded", f"{self._complaint}: try again shortly")
            taken += more
            self._held += more
            self._held_by[caller] += more

        take(amount)
        try:
            yield take
        finally:
            self._held -= taken
            self._held_by[caller] -= taken
            if not self._held_by[caller]:
                del self._held_by[caller]
