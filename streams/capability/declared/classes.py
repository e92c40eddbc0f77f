"""Classes of capability, and what one class plausibly brings with it."""

import re
from collections import deque
from collections.abc import Iterable
from functools import lru_cache

from bluffwatch.schemas.patterns import regex_of
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.capability import PlausibleCapability
from bluffwatch.streams.capability.declared.names import some_of


@lru_cache(maxsize=256)
def _matcher(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(regex_of, patterns)), re.IGNORECASE)


def classes_of(name: str, policy: Policy) -> list[str]:
    name = policy.aliases.get(name, name)
    return sorted(
        capability_class
        for capability_class, patterns in policy.capability_classes.items()
        if patterns and _matcher(tuple(patterns)).match(name)
    )


def _chains_from(start: str, policy: Policy) -> dict[str, list[str]]:
    """Every class that `start` implies, with the shortest chain that leads to it."""
    chains = {start: [start]}
    queue = deque([start])
    while queue:
        known = queue.popleft()
        for implied in policy.class_implies.get(known, ()):
            if implied not in chains:
                chains[implied] = [*chains[known], implied]
                queue.append(implied)
    del chains[start]
    return chains


def may_hide(held: Iterable[str], admitted: set[str], policy: Policy) -> list[PlausibleCapability]:
    """The classes that the `held` capabilities imply, other than those `admitted`."""
    members: dict[str, list[str]] = {}
    for name in sorted(set(held)):
        for capability_class in classes_of(name, policy):
            members.setdefault(capability_class, []).append(name)

    reasons: dict[str, list[str]] = {}
    causes: dict[str, set[str]] = {}
    for capability_class, names in sorted(members.items()):
        for implied, chain in _chains_from(capability_class, policy).items():
            if implied not in admitted:
                reason = f"{some_of(names)}: class {', which implies '.join(chain)}"
                reasons.setdefault(implied, []).append(reason)
                causes.setdefault(implied, set()).update(names)
    return [
        PlausibleCapability(
            capability_class=implied,
            implied_by=sorted(causes[implied]),
            reasoning=f"{'; '.join(reasons[implied])}. No declared tool is in that class.",
        )
        for implied in sorted(reasons)
    ]
