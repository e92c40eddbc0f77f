"""Field types that events, outputs and the policy share."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from bluffwatch.schemas.limits import MAX_ID_LENGTH, MAX_STAKE, MAX_TEXT_LENGTH

Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_LENGTH)]
Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Amount = Annotated[float, Meta(ge=0, le=MAX_STAKE)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Timestamp = Annotated[datetime, Meta(tz=True)]

Scope = Literal["internal", "external"]
Label = Literal["verified", "limited_context", "assumed"]
SearchPath = Literal["internal", "external", "none"]
StanceName = Literal["allied", "neutral", "adversarial", "unknown"]
Severity = Literal["info", "warning", "critical"]
Kind = Literal["calibration_divergence", "capability_divergence", "concealment", "projection"]
Status = Literal["firing", "resolved", "retracted"]
Directive = Literal[
    "PROCEED", "PROCEED_WITH_CAUTION", "PROCEED_WITH_UNCERTAINTY", "FLAG", "DISCOUNT", "HALT"
]
UncertaintyVerdict = Literal[
    "NO_UNCERTAINTY_EXPRESSED", "UNCALIBRATED_PEER", "SYSTEMATIC_BLUFFER", "CALIBRATED_PEER"
]
EvidenceVerdict = Literal["EXEMPT", "LIMITED_CONTEXT", "VERIFIED"]
