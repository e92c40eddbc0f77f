"""The embedded runtime's time."""

import time
from collections.abc import Callable


class Clock:
    """The wall clock in milliseconds, except that it never falls.

    When the wall clock is set back, this one runs on from where it was, so timers still fire.
    """

    def __init__(
        self,
        floor: int,
        wall: Callable[[], int] = time.time_ns,
        steady: Callable[[], int] = time.monotonic_ns,
    ) -> None:
        self._wall, self._steady = wall, steady
        self._lead = floor * 1_000_000 - steady()

    def now(self) -> int:
        wall, steady = self._wall(), self._steady()
        self._lead = max(self._lead, wall - steady)
        return (steady + self._lead) // 1_000_000
