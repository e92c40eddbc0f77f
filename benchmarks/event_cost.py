"""Whether an event costs more when more is stored: `python -m benchmarks.event_cost`.

Each type of event goes through intake and the fold, with a commit to memory after every 50, at one
size of state and at ten times that. Those about tools also go with a commit after each. Costs are
CPU time, the least of three rounds.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterable
from itertools import count, islice
from typing import Any

from msgspec import convert

from bluffwatch.schemas.events import Event
from bluffwatch.streams.base.times import to_datetime
from bluffwatch.streams.intake.ledger import decode_record
from bluffwatch.streams.intake.router import Intake
from bluffwatch.workers.backend.memory import MemoryPartition
from tests.support.server import claim, resolution

NOW = 1_800_000_000_000
TIMED, ROUNDS, PER_COMMIT = 200, 3, 50
# Several peers share the new tools, since one may declare only 4,096.
TOOL_USERS = 16
ALONE = ", a commit each"
MOST_GROWTH, MOST_FOR_200 = 1.5, 3.0
JWK = {"kty": "OKP", "crv": "Ed25519", "x": "A" * 43}

Fields = dict[str, Any]


def about(peer_id: str, kind: str, **fields: object) -> Fields:
    return {"type": kind, "peer_id": peer_id, **fields}


def key(subject_id: str) -> Fields:
    return {"type": "key", "subject_id": subject_id, "key_id": "k", "jwk": JWK}


def tools(n: int, names: Iterable[object]) -> Fields:
    hashes = {f"tool-{name}": "0" * 64 for name in names}
    listed = {"capabilities": list(hashes), "definitions": hashes, "partial": True}
    return about(f"tools-{n % TOOL_USERS}", "declaration", **listed)


def use(n: int) -> Fields:
    return about("tools-0", "observation", capability=f"tool-{n}", context="c")


def void(n: int) -> Fields:
    start, end = (to_datetime(NOW + 10**6 + at).isoformat() for at in (0, 1))
    return about("long", "void_window", start=start, end=end)


# Each makes the nth event or events of its kind. Later kinds rest on what earlier ones stored.
KINDS: dict[str, Callable[[int], list[Fields]]] = {
    "claim": lambda n: [claim("long", f"new-{n}", 0.8, scope="external")],
    "evidence": lambda n: [about("long", "evidence", claim_id=f"new-{n}", evidence={})],
    "search_authorisation": lambda n: [about("long", "search_authorisation", claim_id=f"new-{n}")],
    "resolution": lambda n: [resolution("long", f"new-{n}", n % 5 > 0)],
    "claim of a new peer": lambda n: [claim(f"new-{n}", 1)],
    "claim on a crowded question": lambda n: [claim(f"new-{n}", 2, question_id="crowded")],
    "correction and claim, accused": lambda n: [
        resolution("accused", n, n % 4 > 0, revision=1),
        claim("accused", f"new-{n}", 0.95),
    ],
    "declaration": lambda n: [tools(n, [f"new-{n}"])],
    f"declaration{ALONE}": lambda n: [tools(n, [f"newer-{n}"])],
    "observation": lambda n: [use(n % 50)],
    f"observation of each tool in turn{ALONE}": lambda n: [use(n % 400)],
    f"claim of a peer with many tools{ALONE}": lambda n: [claim("tools-0", n)],
    "stake_grant": lambda n: [about("long", "stake_grant", grant_id=str(n), amount=1)],
    "key": lambda n: [key(f"new-subject-{n}")],
    "void_window": lambda n: [void(n)],
    "pardon": lambda n: [about(f"new-{n}", "pardon")],
    "new_version": lambda n: [about(f"new-{n}", "new_version")],
    "retire": lambda n: [about(f"new-{n}", "retire")],
    "forget": lambda n: [about(f"new-{n}", "forget")],
}


class Rig:
    """`size` 10 is 16,000 outcomes a long peer, 4,000 tools, and 100,000 keys and voters."""

    def __init__(self, size: int) -> None:
        self._stored = MemoryPartition()
        self._fold = self._stored.load(0, 1)
        self._offsets = count()
        outcomes, crowd = 1600 * size, 10_000 * size
        self.play([{"type": "policy", "policy": {"max_peers": 10 * crowd + 10_000}}])
        for peer_id, said, true in (("long", 0.8, 4), ("accused", 0.95, 1)):
            pairs = (
                (claim(peer_id, n, said), resolution(peer_id, n, n % 5 < true))
                for n in range(outcomes)
            )
            self.play([event for pair in pairs for event in pair], 5000)
        firsts = range(0, 400 * size, 40)
        self.play([tools(n, range(at, at + 40)) for n in range(TOOL_USERS) for at in firsts])
        self.play([use(n) for n in range(400 * size)], 5000)
        self.play([key(f"subject-{n}") for n in range(min(crowd, 99_000))], 5000)
        self.play([claim(f"voter-{n}", 1, question_id="crowded") for n in range(crowd)], 5000)

    def play(self, events: list[Fields], per_commit: int = PER_COMMIT) -> float:
        """Returns the CPU time."""
        entries = iter([(next(self._offsets), NOW, convert(each, Event)) for each in events])
        began = time.process_time()
        while batch := list(islice(entries, per_commit)):
            records = Intake(1).route_events("benchmark", batch).ledger[0]
            rejected = self._fold.apply([decode_record(each) for each in records]).rejected
            assert not rejected, rejected[0]
            self._stored.store(self._fold.take_changes())
        return time.process_time() - began

    def cost(self, name: str, turn: int) -> float:
        numbers = range(turn * TIMED, (turn + 1) * TIMED)
        events = [event for n in numbers for event in KINDS[name](n)]
        return self.play(events, 1 if name.endswith(ALONE) else PER_COMMIT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    small, large, costs, missed = Rig(1), Rig(10), {}, False
    for name in KINDS:
        turns = [(small.cost(name, turn), large.cost(name, turn)) for turn in range(ROUNDS)]
        before, costs[name] = map(min, zip(*turns, strict=True))
        micros = [each / TIMED * 1e6 for each in (before, costs[name])]
        print(f"{name}: {micros[0]:.0f} µs, then {micros[1]:.0f} ({costs[name] / before:.2f}x)")
        missed |= costs[name] > MOST_GROWTH * before
    pairs = ((claim("plain", n, 0.8), resolution("plain", n, n % 5 > 0)) for n in range(5000))
    ordinary = large.play([event for pair in pairs for event in pair])
    for name in ("correction and claim, accused", "declaration", f"declaration{ALONE}"):
        print(f"200 of {name}: {costs[name] / ordinary:.2f}x the cost of 10,000 ordinary events")
        missed |= costs[name] > MOST_FOR_200 * ordinary
    sys.exit(missed)


if __name__ == "__main__":
    main()
