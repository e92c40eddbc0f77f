"""The settings that protect something, and so are loosened only by a policy that names them."""

from collections.abc import Callable, Collection
from operator import gt, lt
from typing import Any

from msgspec import structs

from bluffwatch.schemas.policy import Policy


def _drops_any(new: Collection[str], old: Collection[str]) -> bool:
    return bool(old) and new != old


# Whether the first value, the new one, protects less than the second.
_LOOSER: dict[str, Callable[[Any, Any], bool]] = {
    "store_statements": gt,
    "trusted_observers": _drops_any,
    "trace_statements": gt,
    "judges": _drops_any,
    "teams": _drops_any,
    "judge_error_rate": lt,
    "spot_check_rate": lt,
    "target_error_rate": gt,
    "critical_target_error_rate": gt,
    "declaration_grace_seconds": gt,
    "withdrawal_grace_seconds": gt,
    "allow_self_resolution": gt,
    "fair_sample": gt,
    "hindsight_grace_seconds": gt,
    "require_stake_for_critical": lt,
    "min_stake": lt,
    "min_evidence_sample": lt,
    "min_critical_evidence_sample": lt,
    "evidence_by_domain": _drops_any,
    "require_search_authorisation": lt,
    "require_verified_declaration": lt,
    "require_contingency_for_uncertain": lt,
    "forget_idle_seconds": lambda new, old: bool(old) and not 0 < new <= old,
}


def keep_safeguards(old: Policy, new: Policy, left_out: Collection[str]) -> Policy:
    """`new`, with the old value of each safeguard that it would loosen by leaving it out."""
    kept = {
        name: getattr(old, name)
        for name, is_looser in _LOOSER.items()
        if name in left_out and is_looser(getattr(new, name), getattr(old, name))
    }
    return structs.replace(new, **kept)
