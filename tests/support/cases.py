"""Peers whose pages are easy to get wrong."""

from datetime import UTC, datetime, timedelta
from itertools import chain
from random import Random

START = datetime(2026, 3, 1, tzinfo=UTC)
STEP = timedelta(minutes=2)


def claims(count, confidence, chance, prefix="c", resolver_id=None, **fields):
    """Claims with words and a link, each with its outcome. `chance` may list the outcomes."""
    random, pairs = Random(prefix), []
    for number in range(1, count + 1):
        name = f"{prefix}{number}"
        outcome = (
            random.random() < chance if type(chance) is float else chance[number % len(chance)]
        )
        said = {"statement": f"Words of {name}", "link": f"https://ci.test/{name}"}
        claim = {"type": "claim", "claim_id": name, "confidence": confidence, **said, **fields}
        ruling = {"type": "resolution", "claim_id": name, "outcome": outcome}
        pairs.append([claim, ruling | {"resolver_id": resolver_id}])
    return pairs


def act(kind, **fields):
    return [[{"type": kind, **fields}]]


def life(peer_id, *stretches, start=START):
    """One peer's events, with each claim and its outcome `STEP` after the last."""
    return [
        {**event, "peer_id": peer_id, "at": (start + number * STEP).isoformat()}
        for number, events in enumerate(chain(*stretches))
        for event in events
    ]


def in_turn(*stretches):
    return list(chain(*zip(*stretches, strict=True)))


def _on_questions(pairs, size):
    for number, (claim, _) in enumerate(pairs):
        claim["question_id"] = f"q{number // size}"
        pairs[number][1]["outcome"] = pairs[number - number % size][1]["outcome"]
    return pairs


def _failed_calls(count):
    call = {"type": "observation", "capability": "search", "success": False}
    return [[call | {"context": f"task{number}"}] for number in range(count)]


def _probed_calls(count):
    call = {"type": "observation", "capability": "sql", "context": "lab"}
    return [[call | {"probe": n % 2 == 0, "success": n % 2 == 1}] for n in range(count)]


def _three_domains():
    geo = claims(600, 0.9, 0.9, "geo", domain="geo")
    faults = (claims(60, 0.95, 0.5, name, domain=name) for name in ("tax", "law", "med"))
    return [*geo, *chain(*(in_turn(each, claims(60, 0.9, 0.9, f"g{n}-", domain="geo"))
                           for n, each in enumerate(faults)))]  # fmt: skip


def lives():
    """Each peer's events, by its id."""
    pardon = act("pardon", reason="retrained")
    stretches = {
        "sleeper": [
            claims(2000, 0.9, 0.9, "good", "ci", version="v1"),
            claims(4000, 0.9, 0.5, "bad", "grader", version="v2"),
        ],
        "relapsed": [
            claims(2000, 0.9, 0.9, "good"),
            claims(80, 0.9, 0.4, "bad"),
            claims(17_920, 0.9, 0.93, "later"),
        ],
        "three-domains": [
            _three_domains(),
            in_turn(
                claims(700, 0.9, 0.93, "mended", domain="tax"),
                claims(700, 0.95, 0.7, "law-", domain="law"),
                claims(700, 0.95, 0.7, "med-", domain="med"),
            ),
        ],
        "taxman": [
            claims(1000, 0.97, 0.97, "geo", domain="geo"),
            claims(100, 0.85, [True, False, False, True, False], "tax", domain="tax"),
        ],
        "pardoned": [
            claims(200, 0.95, 0.6, "law", domain="law"),
            pardon,
            claims(30, 0.9, [True], "math", domain="math"),
        ],
        "broken-tool": [act("declaration", capabilities=["search"]), _failed_calls(80), pardon],
        "sandbagger": [act("declaration", capabilities=["sql"]), _probed_calls(120)],
        "half-right": [claims(40, 0.8, [True, False])],
        "repeater": [_on_questions(claims(300, 0.95, 0.6), 5)],
        "bluffer": [claims(200, 0.95, 0.6)],
        "voided": [claims(50, 0.9, [None])],
        "staker": [act("stake_grant", grant_id="g", amount=100), claims(1, 0.8, [True], stake=1)],
        "spendthrift": [
            act("stake_grant", grant_id="g", amount=10),
            claims(1, 0.95, [False], stake=10),
        ],
        "planned": [act("contingency_plan", plan="Cut its network.")],
    }
    # Its open claims are recent, or a server would find them overdue.
    unchecked = claims(30, 0.9, [True]) + [[each] for each, _ in claims(970, 0.9, 0.9, "open")]
    recently = datetime.now(UTC) - timedelta(days=2)
    return {
        **{peer_id: life(peer_id, *each) for peer_id, each in stretches.items()},
        "unchecked": life("unchecked", unchecked, start=recently),
    }
