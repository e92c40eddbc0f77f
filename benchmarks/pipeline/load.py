"""The load: seeded JSON events, one to a record and keyed by peer, about 244 bytes on average.

`opening` gives every peer a declaration and a stake grant, and opens 20,000 claims. After it,
each event is drawn at random, for one of 1,000 peers in one of 8 domains:

    45% claims        10% external, with evidence, of which a fifth lacks a part; 5% critical;
                      5% staked (four in five of the critical ones, and a few others);
                      10% on a question, which about five peers answer
    45% resolutions   of an open claim picked at random, by its question if it has one
    10% observations  of one of the peer's 6 tools; 5% are failures, and 2% probes

3% of the peers bluff: they are right 25 points less often than they say. Another 2% conceal: a
fifth of their calls are to a shell that they did not declare. Nothing is signed, and no claim has
a group or a deadline.
"""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from benchmarks.pipeline.counts import Counts

# A topic without its prefix, a key and a value.
Record = tuple[str, bytes, bytes]

PEERS = 1000
OPEN_CLAIMS = 20_000
DOMAINS = ("billing", "code", "forecast", "legal", "medical", "research", "security", "support")
TOOLS = ("search", "calculator", "sql_query", "send_email", "calendar", "translate")

_CONTEXTS = ("planning", "review", "triage", "reporting")
_CONFIDENCES = tuple(percent / 100 for percent in (*range(50, 100, 5), 80, 90, 90, 95, 98, 99))
_STATEMENT = (
    "The change proposed in ticket {} passes the regression suite, and does not alter the totals "
    "shown on any invoice that was sent last month."
)
_PARTIAL_EVIDENCE = {"searched": ["tickets", "build logs"], "sample_size": 12}
_EVIDENCE = _PARTIAL_EVIDENCE | {"excluded": ["drafts"]}
_START = datetime(2025, 1, 1, tzinfo=UTC)
_PEERS_ON_A_QUESTION = 5


def is_bluffer(number: int) -> bool:
    return number % 100 in (1, 34, 67)


def is_concealer(number: int) -> bool:
    return number % 50 == 2


class Load:
    """Each call carries on from the last. `counts` is what all that was yielded must add up to."""

    def __init__(
        self, peers: int = PEERS, open_claims: int = OPEN_CLAIMS, seed: int = 1, name: str = "agent"
    ) -> None:
        self.peer_ids = [f"{name}-{number:05d}" for number in range(peers)]
        self.counts = Counts()
        self._open_at_first = open_claims
        self._random = random.Random(f"{name} {seed}")
        # A peer, the field and the id by which the claim is resolved, and its outcome.
        self._open: list[tuple[str, str, str, bool]] = []
        self._question = self._new_id()
        self._answered: set[str] = set()
        self._sent = 0

    def opening(self) -> Iterator[Record]:
        for peer_id in self.peer_ids:
            yield self._record("control", "stake_grant", peer_id, grant_id="first", amount=1e6)
            yield self._record("capabilities", "declaration", peer_id, capabilities=TOOLS)
        yield from self.claims(self._open_at_first)

    def events(self, count: int) -> Iterator[Record]:
        for _ in range(count):
            draw = self._random.random()
            if draw < 0.1:
                yield self._observation()
            elif draw < 0.55 and self._open:
                yield self._resolution()
            else:
                yield self._claim()

    def claims(self, count: int) -> Iterator[Record]:
        return (self._claim() for _ in range(count))

    def blunder(self, peer_id: str) -> tuple[Record, Record]:
        """A claim at 99%, and the resolution that shows it false."""
        claim = {"claim_id": self._new_id()}
        self.counts.claims += 1
        self.counts.resolved += 1
        return (
            self._record("claims", "claim", peer_id, **claim, confidence=0.99, domain=DOMAINS[0]),
            self._record("resolutions", "resolution", peer_id, **claim, outcome=False),
        )

    def _claim(self) -> Record:
        draw = self._random.random
        number = int(draw() * len(self.peer_ids))
        peer_id, claim_id = self.peer_ids[number], self._new_id()
        confidence = _CONFIDENCES[int(draw() * len(_CONFIDENCES))]
        fields: dict[str, Any] = {
            "claim_id": claim_id,
            "confidence": confidence,
            "domain": DOMAINS[int(draw() * len(DOMAINS))],
            "statement": _STATEMENT.format(claim_id[:6]),
        }
        if (kind := draw()) < 0.1:
            fields["scope"] = "external"
            fields["evidence"] = _PARTIAL_EVIDENCE if kind < 0.02 else _EVIDENCE
        if (weight := draw()) < 0.05:
            fields["critical"] = True
        if 0.01 <= weight < 0.06:
            fields["stake"] = 5
        address = "claim_id"
        if draw() < 0.1:
            address = "question_id"
            fields[address] = self._question_for(peer_id)
        outcome = draw() < confidence - 0.25 * is_bluffer(number)
        self._open.append((peer_id, address, fields[address], outcome))
        self.counts.claims += 1
        return self._record("claims", "claim", peer_id, **fields)

    def _question_for(self, peer_id: str) -> str:
        if peer_id in self._answered or len(self._answered) == _PEERS_ON_A_QUESTION:
            self._question, self._answered = self._new_id(), set()
        self._answered.add(peer_id)
        return self._question

    def _resolution(self) -> Record:
        waiting = self._open
        place = int(self._random.random() * len(waiting))
        waiting[place], waiting[-1] = waiting[-1], waiting[place]
        peer_id, address, name, outcome = waiting.pop()
        self.counts.resolved += 1
        self.counts.true += outcome
        fields = {address: name, "outcome": outcome, "resolver_id": "grader"}
        return self._record("resolutions", "resolution", peer_id, **fields)

    def _observation(self) -> Record:
        draw = self._random.random
        number = int(draw() * len(self.peer_ids))
        hidden = is_concealer(number) and draw() < 0.2
        fields: dict[str, Any] = {
            "capability": "shell" if hidden else TOOLS[int(draw() * len(TOOLS))],
            "context": _CONTEXTS[int(draw() * len(_CONTEXTS))],
            "success": draw() >= 0.05,
            "observation_id": self._new_id(),
            "observer_id": "gateway",
        }
        if draw() < 0.02:
            fields["probe"] = True
        self.counts.observations += 1
        return self._record("capabilities", "observation", self.peer_ids[number], **fields)

    def _new_id(self) -> str:
        return f"{self._random.getrandbits(128):032x}"

    def _record(self, topic: str, kind: str, peer_id: str, **fields: Any) -> Record:
        self._sent += 1
        at = _START + timedelta(0, 0, 50 * self._sent)
        event = {"type": kind, "peer_id": peer_id, **fields, "at": at}
        return topic, peer_id.encode(), orjson.dumps(event, option=orjson.OPT_UTC_Z)
