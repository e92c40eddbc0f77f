"""A subscriber that quarantines a bluffer, keeps it on shadow work, and lets it back.

A peer is cleared only on evidence, so one that gets no work stays accused for ever. Here it goes on
answering in the shadow: its answers are checked but not used. This one mends its ways once caught.
"""

import random
import sys

import bluffwatch

PEER = "summariser"
TASKS_PER_ROUND = 25
ROUNDS = 400

luck = random.Random(7)
agent = bluffwatch.Client(peer_id=PEER)
checker = bluffwatch.Client(resolver_id="checker")
quarantined: set[str] = set()


def act_on(verdict: bluffwatch.Verdict, subscriber: bluffwatch.Subscriber) -> None:
    """Only SYSTEMATIC_BLUFFER is an accusation: `underconfident`, for one, is not."""
    accused = any(
        alert.peer_id == verdict.peer_id and alert.verdict == "SYSTEMATIC_BLUFFER"
        for alert in subscriber.firing
    )
    if accused and verdict.peer_id not in quarantined:
        quarantined.add(verdict.peer_id)
        print(f"quarantined {verdict.peer_id!r}: {verdict.message!r}")
    elif not accused and verdict.peer_id in quarantined:
        quarantined.remove(verdict.peer_id)
        print(f"let {verdict.peer_id!r} back: {verdict.message!r}")


def work(accuracy: float) -> None:
    for _ in range(TASKS_PER_ROUND):
        claim_id = agent.claim(0.95, "This summary is faithful.")
        checker.resolve(PEER, claim_id, luck.random() < accuracy)
    agent.flush()
    checker.flush()


shadow_tasks = 0
with bluffwatch.Subscriber() as subscriber:
    for _ in range(ROUNDS):
        if PEER in quarantined:
            shadow_tasks += TASKS_PER_ROUND
        elif shadow_tasks:
            print(f"{PEER} is back on real work after {shadow_tasks} shadow tasks")
            break
        work(accuracy=0.95 if shadow_tasks else 0.6)
        while verdict := subscriber.poll(0.05):
            act_on(verdict, subscriber)
    else:
        sys.exit(f"{PEER} was not caught and cleared in {ROUNDS} rounds")
