"""What the guards tell the alert book."""

from typing import Any, Final, get_args

from msgspec import Struct

from bluffwatch.schemas.fields import Directive, Kind, Severity

# From the mildest directive to the gravest.
GRAVITY: Final[dict[Directive, int]] = {each: n for n, each in enumerate(get_args(Directive))}
_SEVERITIES: Final = get_args(Severity)


class Finding(Struct, kw_only=True, omit_defaults=True):
    """Something about a peer that should be firing now.

    A guard lists its findings afresh, and the alert book publishes the differences: an alert fires
    when (`kind`, `key`) appears, and ends when it is gone. It is published again when `subject`,
    `severity`, `verdict`, `pattern`, `directive` or `revision` changes, but not for a new `message`
    or `evidence`, which may hold running figures. `evidence` holds plain, finite JSON values.

    `extent` names the parts of the peer's work that it is about, and is empty for the whole. An
    acknowledgement ends when that grows.
    """

    kind: Kind
    key: str = ""
    subject: str | None = None
    severity: Severity
    verdict: str
    pattern: str | None
    directive: Directive
    message: str
    evidence: dict[str, Any] = {}
    revision: str = ""
    extent: tuple[str, ...] = ()

    def is_worse_than(self, known: "Finding") -> bool:
        return (
            _SEVERITIES.index(self.severity) > _SEVERITIES.index(known.severity)
            or GRAVITY[self.directive] > GRAVITY[known.directive]
            or (bool(known.extent) and not (self.extent and set(self.extent) <= set(known.extent)))
        )


class Ending(Struct, kw_only=True):
    """What the verdict says when an alert's finding is gone."""

    verdict: str
    directive: Directive
    message: str
    retracted: bool = False
    evidence: dict[str, Any] = {}
