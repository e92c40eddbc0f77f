"""When to commit which partition. A commit rewrites every peer that changed, and nothing else runs
meanwhile.
"""

from collections.abc import Mapping

COMMIT_SECONDS = 1.0
BACKLOG_COMMIT_SECONDS = 5.0
# A turn of this many records or entries shows a backlog.
BACKLOG_TURN = 2000


def is_live(turn_size: int) -> bool:
    """Events are arriving, and no backlog of them waits."""
    return 0 < turn_size < BACKLOG_TURN


def due_commits(ages: Mapping[int, float], turn_size: int) -> list[int]:
    """Which partitions to commit now. `ages` say for how many seconds each has had changes.

    All of them when input has paused, and rarely under a backlog. Live, they take turns at even
    intervals, since commits in a row would add up to one long pause.
    """
    oldest_first = sorted(ages, key=ages.__getitem__, reverse=True)
    if not is_live(turn_size):
        interval = BACKLOG_COMMIT_SECONDS if turn_size else 0.0
        return [each for each in oldest_first if ages[each] >= interval]
    late = [each for each in oldest_first if ages[each] >= 2 * COMMIT_SECONDS]
    if late or not ages or min(ages.values()) < COMMIT_SECONDS / len(ages):
        return late
    return oldest_first[:1] if max(ages.values()) >= COMMIT_SECONDS else []
