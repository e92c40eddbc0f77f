"""Which capabilities get an alert to themselves. The rest of a group share one.

A capability keeps its alert for as long as its finding stands, whatever comes later.
"""

from typing import Literal

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.capability.divergence import is_proven_failing, is_proven_undeclared
from bluffwatch.streams.capability.manifest import Manifest, changed_definitions
from bluffwatch.streams.capability.record import WHOLE, Capabilities
from bluffwatch.streams.capability.signals import plan_for, standing_signals

Group = Literal["concealed", "undeclared_capability", "failing_capability", "changed_definition"]

_SLOTS: dict[Group, int] = {
    "concealed": 8,
    "undeclared_capability": 4,
    "failing_capability": 4,
    "changed_definition": 4,
}
# Further slots of the first group, for capabilities with a signal or a plan.
_URGENT_SLOTS = 4


def suspects(record: Capabilities, policy: Policy, manifest: Manifest) -> dict[Group, list[str]]:
    """The capabilities with a finding, by group."""
    tools = record.tools.items()
    signalled = [each.capability for each in standing_signals(record) if each.capability != WHOLE]
    used = [name for name, tool in tools if tool.undeclared] if manifest.exists else []
    proven = [name for name in used if is_proven_undeclared(record.tools[name], policy)]
    return {
        "concealed": [] if record.is_disclosure_verified else list(dict.fromkeys(signalled + used)),
        "undeclared_capability": proven if manifest.is_stated else [],
        "failing_capability": [name for name, tool in tools if is_proven_failing(tool)],
        "changed_definition": list(dict.fromkeys(d.name for d in changed_definitions(record))),
    }


def assign_alerts(record: Capabilities, policy: Policy) -> None:
    signalled = {signal.capability for signal in standing_signals(record)}
    general_plan = plan_for(record, policy, WHOLE)

    def is_urgent(name: str) -> bool:
        return name in signalled or plan_for(record, policy, name) != general_plan

    alerted: dict[str, list[str]] = {}
    for group, names in suspects(record, policy, Manifest(record, policy)).items():
        standing = set(names)
        own = [name for name in record.alerted.get(group, ()) if name in standing]
        most = _SLOTS[group] + (_URGENT_SLOTS if group == "concealed" else 0)
        for name in names:
            if len(own) == most:
                break
            if name not in own and (len(own) < _SLOTS[group] or is_urgent(name)):
                own.append(name)
        if own:
            alerted[group] = own
    record.alerted = alerted
