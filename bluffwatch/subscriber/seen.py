"""Dropping repeated verdicts."""

from collections.abc import Mapping

from bluffwatch.schemas.outputs import Verdict


class Seen:
    """Each peer's latest (epoch, seq). A peer's verdicts come in order, so that is enough."""

    def __init__(self, latest: Mapping[str, tuple[int, int]] | None = None) -> None:
        self.latest = dict(latest or {})

    def is_new(self, verdict: Verdict) -> bool:
        return (verdict.epoch, verdict.seq) > self.latest.get(verdict.peer_id, (0, 0))

    def add(self, verdict: Verdict) -> None:
        if self.is_new(verdict):
            self.latest[verdict.peer_id] = (verdict.epoch, verdict.seq)
