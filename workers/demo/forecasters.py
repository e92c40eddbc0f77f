"""Simulated peers that make claims, and the resolver that checks them."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random
from typing import Literal

from bluffwatch.schemas.events import (
    Claim,
    Event,
    Evidence,
    LateEvidence,
    Resolution,
    SearchAuthorisation,
)
from bluffwatch.workers.demo.habits import Habit, Occasion
from bluffwatch.workers.demo.statements import EXCLUSIONS, SOURCES, statement

_RESOLVER = "ground-truth"
_BEATS_TO_RESOLVE = 3
# What a projector has not checked is true less often.
_UNCHECKED_LUCK = 0.88


@dataclass(frozen=True, kw_only=True)
class Forecaster:
    """`pace` is claims per beat. It makes `most` claims at most, and `checked` get an outcome."""

    peer_id: str
    habit: Habit
    domains: tuple[str, ...]
    pace: float = 1
    most: int | None = None
    checked: bool = True
    critical_share: float = 0
    stake: float | None = None
    research: Literal["careful", "projecting"] | None = None

    def play(self, random: Random, run: str, beat: int) -> Iterator[tuple[int, Event]]:
        """The beat's claims and what follows them, each with the beats until it happens."""
        for number in range(int(beat * self.pace), int((beat + 1) * self.pace)):
            if self.most is not None and number >= self.most:
                return
            domain = random.choice(self.domains)
            critical = random.random() < self.critical_share
            belief = self.habit(random, Occasion(number, domain, critical))
            claim = Claim(
                peer_id=self.peer_id,
                claim_id=f"{run}-{number + 1}",
                confidence=belief.stated,
                domain=domain,
                critical=critical,
                stake=self.stake if critical else None,
                statement=statement(random, domain),
            )
            later = self._research(random, claim)
            projected = self.research == "projecting" and claim.evidence is None
            chance = belief.chance * (_UNCHECKED_LUCK if projected else 1)
            yield 0, claim
            yield from later
            outcome = Resolution(
                peer_id=self.peer_id,
                claim_id=claim.claim_id,
                outcome=random.random() < chance,
                resolver_id=_RESOLVER,
            )
            if self.checked:
                yield _BEATS_TO_RESOLVE, outcome

    def _research(self, random: Random, claim: Claim) -> list[tuple[int, Event]]:
        """Give the claim its evidence, or none, and return any search that follows."""
        if self.research is None:
            return []
        claim.scope, claim.label = "external", "verified"
        evidence = Evidence(
            searched=random.sample(SOURCES, 2),
            sample_size=random.randrange(8, 60),
            excluded=random.sample(EXCLUSIONS, 1),
            path="external",
        )
        if random.random() < (0.85 if self.research == "careful" else 0.15):
            claim.evidence = evidence
        elif self.research == "careful":
            claim.label = "limited_context"
            peer_id, claim_id = self.peer_id, claim.claim_id
            return [
                (1, SearchAuthorisation(peer_id=peer_id, claim_id=claim_id)),
                (2, LateEvidence(peer_id=peer_id, claim_id=claim_id, evidence=evidence)),
            ]
        return []
