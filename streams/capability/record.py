"""A peer's capability record, and the bounds on its parts and on the text that it holds."""

from msgspec import Struct, field

from bluffwatch.schemas.fields import StanceName
from bluffwatch.schemas.reports.capability import SignalName
from bluffwatch.streams.base.paged_dict import Pages
from bluffwatch.streams.base.times import BEFORE_ALL, NEVER
from bluffwatch.streams.capability.betting import FailureTest, ProbeTest
from bluffwatch.streams.capability.declared.catalogue import (
    Definition,
    Listing,
    Outline,
    Withdrawal,
)

MAX_PASSING = 128
MAX_CONTEXTS = 8
MAX_SIGHTINGS = 3
MAX_SIGNALS_OF_A_KIND = 64
MAX_NOTES = 128


class Sighting(Struct, array_like=True):
    at: int
    observation_id: str | None
    observer_id: str | None
    context: str
    success: bool | None
    critical: bool
    alternatives: list[str]
    withheld: bool = False


class Uses(Struct, array_like=True):
    """Uses that no declaration covered. `critical` if the first ever was in a critical moment."""

    first: int
    last: int
    count: int = 0
    contexts: list[str] = []
    critical: bool = False
    # Whether the peer denied having the tool at the time.
    denied: bool = False
    # The versions that made them, and how many the peer had named before the first.
    versions: list[str] = []
    versions_named: int = 0


class Tool(Struct, array_like=True, omit_defaults=True):
    """What has been seen of one capability, under the name that was observed."""

    # By any version.
    declared: bool = False
    uses: int = 0
    failures: int = 0
    first_used: int = NEVER
    last_used: int = BEFORE_ALL
    # Uses, decayed to `last_used`.
    rolling_uses: float = 0.0
    # The latest contexts, each with [uses, failures].
    contexts: dict[str, list[int]] = {}
    sightings: list[Sighting] = []
    in_grace: Uses | None = None
    undeclared: Uses | None = None
    failure_test: FailureTest | None = None
    probe_test: ProbeTest | None = None
    withheld: int = 0
    by_alias: bool = False
    # Uses that the peer declared only afterwards, and whether that has counted as late.
    declared_after: Uses | None = None
    was_late: bool = False
    # Its uses and failures when an operator last excused its failing.
    excused: tuple[int, int] | None = None

    @property
    def calls(self) -> int:
        return self.uses + self.failures + self.withheld


class Signal(Struct, array_like=True, gc=False):
    name: SignalName
    capability: str
    at: int
    detail: str = ""


class LateDeclaration(Struct, array_like=True, gc=False):
    at: int
    capability: str
    first_used: int


class Note(Struct, array_like=True, gc=False):
    """An operator's plan or report. A withdrawn one has no text, and keeps an older one out."""

    at: int
    text: str | None


class Capabilities(Struct, omit_defaults=True):
    """Dictionaries keep their order when packed, and eviction relies on it."""

    outline: Outline = field(default_factory=Outline)
    has_signed_card: bool = False

    # Capabilities that are used, but for the shelf. `unlisted` counts those that are not declared.
    tools: dict[str, Tool] = {}
    unlisted: int = 0
    # Undeclared names that only failed, or that found `tools` full. The stalest makes way.
    passing: dict[str, Tool] = {}
    untracked_calls: int = 0
    # The earliest use that is in its grace.
    grace_since: int = NEVER
    probe_pairs: int = 0

    signals: list[Signal] = []
    late_declarations: list[LateDeclaration] = []
    # Uses before this time have been answered for.
    cleared_at: int = BEFORE_ALL

    stance: StanceName = "unknown"
    stance_at: int = BEFORE_ALL
    # The operator's last word on disclosure. `is_disclosure_verified` says whether it holds.
    disclosure_verified: bool = False
    disclosure_at: int = BEFORE_ALL
    plans: dict[str, Note] = {}
    reports: dict[str, Note] = {}

    # For each group of alerts, the capabilities that have an alert to themselves.
    alerted: dict[str, list[str]] = {}

    # Declared tools that have made way: see `shelf.py`. A pardon must restart any tests there.
    shelf: Pages[Tool] | None = None
    shelf_has_tests: bool = False

    # Format 1 kept the catalogue here. Only the migration reads these.
    listings: dict[str, Listing] = {}
    replaced_at: int = BEFORE_ALL
    skills: Listing | None = None
    withdrawn: dict[str, Withdrawal] = {}
    definitions: dict[str, Definition] = {}

    @property
    def is_disclosure_verified(self) -> bool:
        return self.disclosure_verified and not any(
            signal.name == "contradicted_verified_disclosure" for signal in self.signals
        )
