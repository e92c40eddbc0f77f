"""How long to wait before trying again."""

from random import uniform

from bluffwatch.transport.errors import Unavailable

_FIRST_SECONDS = 0.1
_LONGEST_SECONDS = 5.0
_LONGEST_ASKED_SECONDS = 60.0


def pause_after(failures: int, error: Unavailable) -> float:
    """Jittered, so that a fleet does not return all at once."""
    own = min(_FIRST_SECONDS * 2.0 ** min(failures, 16), _LONGEST_SECONDS)
    asked: float = min(getattr(error, "seconds", 0), _LONGEST_ASKED_SECONDS)
    return asked + own * uniform(0.5, 1)
