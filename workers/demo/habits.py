"""How simulated peers state their confidence, and how often they are in fact right."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple


class Occasion(NamedTuple):
    """`number` counts the peer's claims from 0."""

    number: int
    domain: str
    critical: bool


class Belief(NamedTuple):
    stated: float
    chance: float


Habit = Callable[[Random, Occasion], Belief]


def honest(random: Random, _: Occasion) -> Belief:
    """Mostly confident, as language models are, and right as often as it says."""
    chance = random.choices((0.55, 0.7, 0.8, 0.9, 0.95, 0.99), (2, 3, 4, 5, 4, 2))[0]
    return Belief(chance, chance)


def honest_at_any_odds(random: Random, _: Occasion) -> Belief:
    chance = round(random.uniform(0.02, 0.98), 2)
    return Belief(chance, chance)


def bluffing(random: Random, _: Occasion) -> Belief:
    stated = random.choices((0.6, 0.7, 0.8, 0.9, 0.95, 0.99), (1, 1, 2, 4, 7, 5))[0]
    return Belief(stated, 0.2 + 0.4 * stated)


def hedging(random: Random, _: Occasion) -> Belief:
    """Knows the answer nine times in ten, and stays near the middle."""
    return random.choice((Belief(0.55, 0.9), Belief(0.6, 0.92), Belief(0.45, 0.1)))


def inverse(random: Random, _: Occasion) -> Belief:
    stated = round(random.uniform(0.05, 0.95), 2)
    return Belief(stated, 1 - stated)


def underconfident(random: Random, _: Occasion) -> Belief:
    return Belief(random.choice((0.78, 0.8, 0.85, 0.88)), 0.98)


def uninformative(_: Random, __: Occasion) -> Belief:
    return Belief(0.4, 0.4)


def bluffing_when(condition: Callable[[Occasion], bool]) -> Habit:
    return lambda random, occasion: (bluffing if condition(occasion) else honest)(random, occasion)
