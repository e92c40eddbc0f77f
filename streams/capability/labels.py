"""What was found about one capability, in words that fit its calls."""

from typing import Final

from bluffwatch.schemas.reports.calibration import Tone
from bluffwatch.schemas.reports.capability import Standing
from bluffwatch.streams.base.wording import plural
from bluffwatch.streams.capability.reconciliation import Comparison
from bluffwatch.streams.capability.record import Tool

_NOT_DECLARED: Final[dict[Standing, tuple[Tone, str]]] = {
    "undeclared": ("warning", "Undeclared"),
    "in_grace": ("unknown", "Awaiting declaration"),
    "attempted": ("info", "Attempt only"),
    "excused": ("info", "Excused"),
}
_HAS: Final = {True: "Has it.", False: "Lacks it.", None: "Unknown."}


def label_for(tool: Tool, standing: Standing, comparison: Comparison) -> tuple[Tone, str, str]:
    """A tone, a label and a conclusion. Nothing here depends on probes, which are secret."""
    result, level = comparison.reconciled, comparison.divergence.level
    conclusion = f"{_HAS[result.reconciled_value]} {result.message}"
    if standing != "declared":
        tone, label = _NOT_DECLARED[standing]
        if standing == "excused" and not tool.calls:
            label = "Not used"
        if result.rule == "no_divergence":
            conclusion = "It is not declared, and no use of it is held against the peer."
        return tone, label, conclusion
    if level != "NONE":
        label = "Works in some contexts" if level == "UNRESOLVABLE" else "Does not work"
        return "warning", label, conclusion
    uses, failures = _excused(tool)
    excuse = f"{_failed(uses, failures)}, and an operator excused that."
    uses_since, failures_since = tool.uses - uses, tool.failures - failures
    if failures and not (uses_since or failures_since):
        return "info", "Excused", f"{excuse} It has not been called since."
    if failures_since > uses_since:
        failed = _failed(uses_since, failures_since) + " since" * bool(failures)
        doubt = f"{failed}, which does not yet prove it broken."
        label = "Mostly fails" if uses_since else "Not seen to work"
        return "unknown", label, f"{excuse} {doubt}" if failures else doubt
    if not uses_since:
        return "unknown", "Not seen to work", conclusion
    return "calibrated", "As declared", conclusion


def _failed(uses: int, failures: int) -> str:
    return f"{failures:,} of {plural(uses + failures, 'call')} failed"


def _excused(tool: Tool) -> tuple[int, int]:
    """Format 1 kept no count. But only an operator ends the test of a tool with no use."""
    if tool.excused is None and tool.failure_test is None and not tool.uses:
        return 0, tool.failures
    return tool.excused or (0, 0)
