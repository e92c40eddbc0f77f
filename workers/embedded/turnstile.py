"""A lock that a busy thread cannot keep to itself."""

from threading import Lock


class Turnstile:
    """A plain lock goes back to the thread that has just released it, before a waiter wakes."""

    def __init__(self) -> None:
        self._next = Lock()
        self._inside = Lock()

    def enter(self, *, wait: bool = True) -> bool:
        """After True, the caller must `leave`."""
        if not wait:
            return self._inside.acquire(blocking=False)
        with self._next:
            return self._inside.acquire()

    def leave(self) -> None:
        self._inside.release()

    def __enter__(self) -> None:
        self.enter()

    def __exit__(self, *_: object) -> None:
        self.leave()
