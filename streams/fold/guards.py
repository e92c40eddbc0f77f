"""The registry of guards."""

from collections.abc import Callable
from typing import Final, TypeVar

from msgspec import Struct, field, structs

from bluffwatch.streams.base.context import TIMERS
from bluffwatch.streams.base.guard import Guard
from bluffwatch.streams.calibration.hooks import CalibrationGuard
from bluffwatch.streams.calibration.versions import Versions
from bluffwatch.streams.capability.hooks import CapabilityGuard
from bluffwatch.streams.decisions.hooks import Decisions
from bluffwatch.streams.evidence.hooks import EvidenceGuard
from bluffwatch.streams.stakes import Account

Hook = TypeVar("Hook", bound=Callable[..., object])


class Guards(Struct, kw_only=True, gc=False):
    """One line for each guard, under the name that it has in `Peer` and `PeerReport`.

    Add new ones at the end: verdicts get their `seq` in this order.
    """

    calibration: CalibrationGuard = field(default_factory=CalibrationGuard)
    capabilities: CapabilityGuard = field(default_factory=CapabilityGuard)
    evidence: EvidenceGuard = field(default_factory=EvidenceGuard)
    stakes: Account = field(default_factory=Account, name="account")
    decisions: Decisions = field(default_factory=Decisions)
    versions: Versions = field(default_factory=Versions)

    def guards(self) -> list[Guard]:
        return [getattr(self, name) for name in GUARDS]


GUARDS: Final[dict[str, type[Guard]]] = {each.name: each.type for each in structs.fields(Guards)}
GUARD_OF_EVENT: Final = {event: name for name, guard in GUARDS.items() for event in guard.events}
# For `ctx.dirty`: the timers, and every kind of alert.
EVERYTHING: Final = TIMERS.union(*(guard.kinds for guard in GUARDS.values()))


def overriding(hook: Hook) -> list[tuple[str, Hook]]:
    """Each guard that overrides a hook: its name and its own. Hot code calls only those."""
    hooks = [(name, getattr(cls, hook.__name__)) for name, cls in GUARDS.items()]
    return [(name, own) for name, own in hooks if own is not hook]
