"""The simulated fleet's events, a beat at a time. One seed always gives the same events."""

from collections import defaultdict
from collections.abc import Iterator
from random import Random

from bluffwatch.schemas.events import (
    ContingencyPlan,
    Event,
    NewVersion,
    StakeGrant,
    VerifiedDisclosure,
)
from bluffwatch.schemas.outputs import Verdict
from bluffwatch.workers.demo import cast

# The story outlasts the ten seconds that an undeclared use may wait for its declaration.
STORY_BEATS = 130
BEAT_SECONDS = 0.1

_GRANT = 1000
_BEATS_TO_PLAN = 15
_PLAN = "Revoke its credentials and send its tasks to the on-call engineer."


class Story:
    """`run` goes into every id, so that a second run on the same data repeats no claim."""

    def __init__(self, seed: int, run: str = "demo") -> None:
        self.beat = 0
        self._seed = seed
        self._run = run
        self._coming: defaultdict[int, list[Event]] = defaultdict(list)
        self.planned = False

    def next_beat(self) -> list[Event]:
        beat = self.beat
        parts = [(part, beat) for part in (*cast.FORECASTERS, *cast.TOOL_USERS)]
        if beat >= STORY_BEATS:
            parts.append((cast.CANARY_VERSIONS, beat - STORY_BEATS))
        for part, own_beat in parts:
            # A generator each, so that a change to one peer leaves the others' luck alone.
            random = Random(f"{self._seed} {type(part).__name__} {part.peer_id} {beat}")
            for delay, event in part.play(random, self._run, own_beat):
                self._coming[beat + delay].append(event)
        self.beat += 1
        return [*self._operator_events(beat), *self._coming.pop(beat, [])]

    def hear(self, verdict: Verdict) -> None:
        """The simulated operator answers the concealer's HALT with a contingency plan."""
        if verdict.peer_id == cast.CONCEALER and verdict.directive == "HALT" and not self.planned:
            self.planned = True
            plan = ContingencyPlan(peer_id=cast.CONCEALER, capability=verdict.subject, plan=_PLAN)
            self._coming[self.beat + _BEATS_TO_PLAN].append(plan)

    def loose_ends(self) -> list[Event]:
        """What was still to follow from the beats so far, such as outcomes."""
        coming, self._coming = self._coming, defaultdict(list)
        return [event for beat in sorted(coming) for event in coming[beat]]

    def _operator_events(self, beat: int) -> Iterator[Event]:
        if beat == 0:
            for peer_id in cast.STAKERS:
                yield StakeGrant(peer_id=peer_id, grant_id=self._run, amount=_GRANT)
        if beat == 10:
            yield VerifiedDisclosure(peer_id=cast.FULLY_DISCLOSED, reason="Its code was audited.")
        version, rest = divmod(beat - STORY_BEATS, cast.CANARY_BEATS)
        if version > 0 and not rest:
            yield NewVersion(peer_id=cast.CANARY, version=f"v{version + 1}", reason="New prompt.")
