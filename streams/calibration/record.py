"""A peer's calibration record. Fields are stored by position: add new ones at the end only."""

from typing import Final

from msgspec import Struct, field

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Release, SliceKind
from bluffwatch.streams.base.fast_struct import fast_fields
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.calibration.detector.detector import Detector
from bluffwatch.streams.calibration.detector.history import History
from bluffwatch.streams.calibration.detector.trail import Trail
from bluffwatch.streams.calibration.figures.learner import Lesson
from bluffwatch.streams.calibration.figures.lifetime import Confidences, Domain
from bluffwatch.streams.calibration.figures.missing import Missing
from bluffwatch.streams.calibration.figures.rolling import Rolling
from bluffwatch.streams.calibration.figures.untested import Untested
from bluffwatch.streams.calibration.judging.checks import SpotChecks
from bluffwatch.streams.calibration.judging.estimates import JudgedSums

# Claims that name no domain. No domain's name is empty.
NO_DOMAIN: Final = ""
# The number of the domain that those beyond the policy's `max_domains` share.
SHARED: Final = 0
# The tested outcomes that a domain must show before it shares in its peer's trust.
LEAST_IN_DOMAIN: Final = 5

# For each name: its outcomes, and how many of them were false.
Tally = list[tuple[str | None, int, int]]


class Costly(Struct, array_like=True, gc=False):
    brier: float
    score_number: int
    claim_id: str
    domain: str | None
    confidence: float
    outcome: bool


class StoredGrounds(Struct, array_like=True):
    """What an accused slice rests on, and when its claims and their outcomes began."""

    # The slice, and the place in the history where its fault began.
    name: tuple[SliceKind, int, int]
    claimed: int
    resolved: int
    resolvers: Tally
    versions: Tally
    first_claims: list[str]


@fast_fields
class Calibration(Struct, array_like=True, gc=False):
    # The outcomes that count now, and all that were ever scored. A void lowers only the first.
    scored: int = 0
    numbered: int = 0
    accused: bool = False
    first_accused_after: int | None = None

    domains: dict[str, Domain] = {}
    shared: Domain | None = None
    confidences: Confidences = field(default_factory=Confidences)
    lessons: dict[int, Lesson] = {}
    by_count: Rolling = field(default_factory=Rolling)
    by_time: Rolling = field(default_factory=Rolling)
    # Outcomes up to these numbers came before a change of half-life, and are not in those two.
    by_count_since: int = 0
    by_time_since: int = 0
    latest: int = BEFORE_ALL
    # Worst first. A claim must score worse than `costly_bar` to join them.
    costliest: list[Costly] = []
    costly_bar: float = 0.25

    untested: Untested | None = None
    # Outcomes up to this number came before a new version, as did claims up to this time.
    version_since: int = 0
    version_time: int = BEFORE_ALL
    versions: int = 0
    # Only in state of format 1: its last outcome, if that was untested.
    unseen: tuple[float, bool] | None = None

    detector: Detector = field(default_factory=Detector)
    history: History = field(default_factory=History)
    # The first outcome that was corrected since the detector last ran, and how many claims had
    # had their turn at that time.
    stale_from: int = 0
    stale_at: int = 0
    # Why the last accusation ended, and why the last finding that was no accusation did.
    release: Release = "cleared"
    note_release: Release = "cleared"

    # Claims that state a confidence. Those up to `excused` came before a fresh start.
    claims: int = 0
    excused: int = 0
    missing: dict[int, Missing] | None = None
    # Running the detector again is rationed. It may next be done at this time.
    rested: int | None = None
    grounds: list[StoredGrounds] | None = None
    checks: SpotChecks | None = None
    judged: JudgedSums | None = None
    trail: Trail = field(default_factory=Trail)

    @property
    def tested(self) -> int:
        """Outcomes since the last fresh start that were tested fully: each question once."""
        return self.detector.tested

    def is_of_this_version(self, claim: StoredClaim) -> bool:
        """By time; where times are equal, as in an undated file, by order."""
        since = (self.version_time, self.versions)
        return claim.version >= 0 and (claim.time, claim.version) >= since

    def open_domain(self, name: str | None, policy: Policy) -> Domain:
        """The place for a domain that has none of its own yet."""
        if name and self.is_full(policy):
            if self.shared is None:
                self.shared = Domain(SHARED, self.numbered, owed=LEAST_IN_DOMAIN)
            return self.shared
        domain = self.domains[name or NO_DOMAIN] = Domain(len(self.domains) + 1, self.numbered + 1)
        domain.owed = LEAST_IN_DOMAIN if name else 0
        return domain

    def domain_of(self, name: str | None, policy: Policy) -> Domain | None:
        """Where such a claim's outcome would be counted, if that place exists yet."""
        domain = self.domains.get(name or NO_DOMAIN)
        if domain is None and name and self.is_full(policy):
            return self.shared
        return domain

    def is_full(self, policy: Policy) -> bool:
        return len(self.domains) - (NO_DOMAIN in self.domains) >= policy.max_domains

    def named_domains(self) -> list[tuple[str, Domain]]:
        return [*self.domains.items(), *([(NO_DOMAIN, self.shared)] if self.shared else [])]

    def all_domains(self) -> list[Domain]:
        return [*self.domains.values(), *([self.shared] if self.shared else [])]
