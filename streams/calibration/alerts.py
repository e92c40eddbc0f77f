"""What the calibration record tells the alert book, and the fleet's list of peers."""

from collections.abc import Sequence
from typing import Any, Final

from msgspec import to_builtins

from bluffwatch.schemas.fields import UncertaintyVerdict
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Pattern, Release, Signature, Standing
from bluffwatch.streams.base.findings import Ending, Finding
from bluffwatch.streams.calibration.detector.classic import classic_bins, classic_pattern
from bluffwatch.streams.calibration.diagnosis import (
    HEADLINES,
    accusations,
    modesties,
    slices_in_words,
)
from bluffwatch.streams.calibration.grounds import in_words, leading_grounds
from bluffwatch.streams.calibration.guard import Gate, decide, mean_gap
from bluffwatch.streams.calibration.record import Calibration
from bluffwatch.streams.calibration.trust import standing_unless_accused

# However many slices are accused, a peer has one such alert.
ACCUSATION: Final = "accusation"
_SLICES_LISTED: Final = 16

_ENDINGS: Final[dict[Release, str]] = {
    "cleared": "The peer's later outcomes no longer bear this finding out.",
    "retracted": "The finding rested on outcomes that have been corrected, and is withdrawn.",
    "pardon": "An operator has pardoned the peer.",
    "new_version": "A new version of the peer is tested afresh.",
    "policy": "The finding does not hold under the new policy.",
}


def peer_standing(cal: Calibration, policy: Policy) -> Standing:
    """The standing of the peer as a whole: accused if any slice is."""
    return "accused" if cal.accused else standing_unless_accused(cal, policy)


def peer_gate(cal: Calibration, policy: Policy) -> Gate:
    standing = peer_standing(cal, policy)
    return decide(standing, stated=True, critical=False, stake_binding=False, policy=policy)


def summary(cal: Calibration, policy: Policy) -> tuple[UncertaintyVerdict, Pattern | None]:
    """The verdict on the peer as a whole, and the pattern of its leading finding."""
    detector, pattern = cal.detector, None
    if policy.detector == "threshold":
        pattern = classic_pattern(detector, policy) if cal.accused else None
    elif cal.accused:
        pattern = next(detector.game.accusations())[2].pattern
    elif detector.game.notes:
        pattern = "underconfident"
    elif detector.uninformative:
        pattern = "uninformative"
    return peer_gate(cal, policy).verdict, pattern


def findings(cal: Calibration, policy: Policy) -> list[Finding]:
    """At most one finding. An accusation outranks the findings that accuse nobody."""
    verdict, pattern = summary(cal, policy)
    if pattern is None:
        return []
    found = accusations(cal, policy) if cal.accused else modesties(cal, policy)
    whole = not found or found[0].slice == "all"
    return [
        Finding(
            kind="calibration_divergence",
            key=ACCUSATION if cal.accused else pattern,
            subject=found[0].domain if len(found) == 1 else None,
            severity="critical" if cal.accused else "info",
            verdict=verdict,
            pattern=pattern,
            directive=peer_gate(cal, policy).directive,
            message=describe(cal, policy, pattern, found),
            evidence=_evidence(cal, policy, found),
            revision="all" if whole or not cal.accused else "slices",
            extent=() if whole else tuple(f"{each.slice}:{each.domain or ''}" for each in found),
        )
    ]


def describe(cal: Calibration, policy: Policy, pattern: Pattern, found: Sequence[Signature]) -> str:
    sentences = [HEADLINES[pattern]]
    if policy.detector == "threshold":
        gap = mean_gap(classic_bins(cal.detector))
        sentences.append(
            f"Its mean gap over the bins is {gap:.3f}, above the limit of "
            f"{policy.max_acceptable_calibration_error:g}. This rule also accuses honest peers."
        )
    if found:
        sentences.append(found[0].sentence)
        if (grounds := leading_grounds(cal)) and (words := in_words(grounds)):
            sentences.append(words)
        if found[0].slice != "all" and len(found) > 1:
            sentences.append(f"There are also findings on {slices_in_words(found[1:])}.")
        if cal.accused and found[0].slice != "all":
            sentences.append("Only such claims are discounted.")
    if (rate := assumed_error_rate(cal)) is not None:
        sentences.append(f"This holds if its judges are wrong at most {rate:.0%} of the time.")
    return " ".join(sentences)


def assumed_error_rate(cal: Calibration) -> float | None:
    percent = cal.detector.error_percent
    return None if percent is None else percent / 100


def _evidence(cal: Calibration, policy: Policy, found: list[Signature]) -> dict[str, Any]:
    evidence: dict[str, Any] = {
        "detector": policy.detector,
        "guaranteed": policy.detector == "sequential",
        "tolerance": policy.tolerance,
        "false_accusation_budget": policy.false_accusation_budget,
        "scored": cal.scored,
        "tested": cal.tested,
        "strikes": cal.detector.strikes,
    }
    if policy.detector == "threshold":
        evidence["mean_gap"] = mean_gap(classic_bins(cal.detector))
    if (rate := assumed_error_rate(cal)) is not None:
        evidence["assumed_error_rate"] = rate
    if grounds := leading_grounds(cal):
        evidence["grounds"] = to_builtins(grounds)
    if found:
        evidence["signature"] = to_builtins(found[0])
        evidence["slices"] = [
            {"slice": each.slice, "domain": each.domain, "pattern": each.pattern}
            for each in found[:_SLICES_LISTED]
        ]
    return evidence


def ending(cal: Calibration, key: str, policy: Policy) -> Ending:
    """Why the finding with this key is gone."""
    gate = peer_gate(cal, policy)
    if key != ACCUSATION and summary(cal, policy)[1] is not None:
        reason, message = "superseded", "Another finding about the peer has taken this one's place."
    else:
        release = cal.release if key == ACCUSATION else cal.note_release
        reason, message = release, _ENDINGS[release]
    return Ending(
        # The end of a mere note must not read as a second accusation.
        verdict="UNCALIBRATED_PEER" if cal.accused else gate.verdict,
        directive="PROCEED_WITH_CAUTION" if cal.accused else gate.directive,
        message=message,
        retracted=reason == "retracted",
        evidence={"reason": reason, "tested": cal.tested, "strikes": cal.detector.strikes},
    )
