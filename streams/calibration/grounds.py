"""The claims behind an accusation: when they began, who resolved them, which version made them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final, NamedTuple

from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import Grounds, ResolverPart, SliceKind, VersionPart
from bluffwatch.streams.base.confidence_bins import LEVELS, level_of_bin, repeat_bin
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.times import UNDATED, moment
from bluffwatch.streams.base.wording import listed
from bluffwatch.streams.calibration.detector.charge import Charge
from bluffwatch.streams.calibration.record import Calibration, StoredGrounds, Tally
from bluffwatch.streams.calibration.versions import Versions

CLAIMS_SEARCHED: Final = 4096
SLICES_KEPT: Final = 8
_NAMES_KEPT: Final = 8
_NAMES_TOLD: Final = 3
_FIRST_CLAIMS_KEPT: Final = 3


class Accused(NamedTuple):
    """An accused slice. `number` is its domain's, or its confidence bin's."""

    kind: SliceKind
    number: int
    charge: Charge

    def holds(self, cal: Calibration, claim: StoredClaim, policy: Policy) -> bool:
        """Whether a settled claim was tested in this slice, since the fault began."""
        ruling, confidence = claim.ruling, claim.confidence
        if ruling is None or ruling.outcome is None or confidence is None or not claim.tested:
            return False
        if not self.charge.began <= claim.test_number <= cal.history.done:
            return False
        if self.kind == "domain":
            domain = cal.domain_of(claim.domain, policy)
            return domain is not None and domain.number == self.number
        if self.kind == "confidence":
            return repeat_bin(confidence) == self.number
        return claim.critical or self.kind == "all"

    def blames(self, claim: StoredClaim) -> bool:
        """Whether a claim that it holds is one of those that went wrong."""
        assert claim.ruling is not None and claim.confidence is not None
        number, charge = repeat_bin(claim.confidence), self.charge
        is_right = claim.ruling.outcome == (number >= LEVELS)
        in_range = charge.zone_low <= level_of_bin(number) <= charge.zone_high
        return in_range and is_right == charge.is_modest_in(number)

    def stored(self, cal: Calibration) -> StoredGrounds | None:
        name = (self.kind, self.number, self.charge.began)
        return next((each for each in cal.grounds or () if each.name == name), None)


def accused_slices(cal: Calibration) -> Iterator[Accused]:
    """Widest first."""
    game = cal.detector.game
    for each in map(Accused._make, game.accusations()):
        # The peer's only domain would say the same again.
        if not (each.kind == "domain" and game.charge and len(game.domains) == 1):
            yield each


def find_grounds(
    cal: Calibration, claims: Iterable[tuple[str, StoredClaim]], versions: Versions, policy: Policy
) -> None:
    """Look through the peer's settled claims, newest first, for those in its accused slices."""
    done = cal.history.done
    slices = [each for each in islice(accused_slices(cal), SLICES_KEPT) if each.charge.began]
    # Grounds that reach further back than the search would only lose by being found again.
    wanted = [s for s in slices if done - s.charge.began < CLAIMS_SEARCHED or not s.stored(cal)]
    places = range(min((each.charge.began for each in wanted), default=done + 1), done + 1)
    in_turn = (each for each in islice(claims, CLAIMS_SEARCHED) if each[1].test_number in places)
    found = sorted(islice(in_turn, len(places)), key=lambda each: each[1].test_number)
    kept = []
    for each in slices:
        grounds = each.stored(cal)
        held = [pair for pair in found if each in wanted and each.holds(cal, pair[1], policy)]
        if held and (grounds is None or held[0][1].test_number == each.charge.began):
            grounds = _grounds_in(each, held, versions)
        if grounds is not None:
            kept.append(grounds)
    cal.grounds = kept or None


def _grounds_in(
    accused: Accused, held: list[tuple[str, StoredClaim]], versions: Versions
) -> StoredGrounds:
    """The times are left undated if the slice's first claim is no longer among those held."""
    rulings = [(claim, claim.ruling) for _, claim in held if claim.ruling is not None]
    is_whole = held[0][1].test_number == accused.charge.began
    blamed = (claim_id for claim_id, claim in held if accused.blames(claim))
    return StoredGrounds(
        name=(accused.kind, accused.number, accused.charge.began),
        claimed=min(claim.time for claim, _ in rulings) if is_whole else UNDATED,
        resolved=min(ruling.came for _, ruling in rulings) if is_whole else UNDATED,
        resolvers=_tally([(ruling.resolver_id, ruling.outcome) for _, ruling in rulings]),
        versions=_tally(
            [(versions.name_of(claim) or None, ruling.outcome) for claim, ruling in rulings]
        ),
        first_claims=list(islice(blamed, _FIRST_CLAIMS_KEPT)),
    )


def _tally(outcomes: list[tuple[str | None, bool | None]]) -> Tally:
    failures = Counter(name for name, outcome in outcomes if not outcome)
    busiest = Counter(name for name, _ in outcomes).most_common(_NAMES_KEPT)
    return [(name, count, failures[name]) for name, count in busiest]


def leading_grounds(cal: Calibration) -> Grounds | None:
    leading = next(accused_slices(cal), None) if cal.accused else None
    return leading and grounds_of(cal, leading)


def grounds_of(cal: Calibration, accused: Accused) -> Grounds | None:
    stored = accused.stored(cal)
    if stored is None:
        return None
    return Grounds(
        began_at=moment(stored.claimed),
        resolved_from=moment(stored.resolved),
        resolvers=[
            ResolverPart(resolver_id=name, outcomes=outcomes, failures=failures)
            for name, outcomes, failures in stored.resolvers
        ],
        versions=[
            VersionPart(version=name, outcomes=outcomes, failures=failures)
            for name, outcomes, failures in stored.versions
        ],
    )


def in_words(grounds: Grounds) -> str:
    """Empty when the events had no times, and named neither resolvers nor versions."""
    sentences = []
    if grounds.began_at is not None:
        sentences.append(f"It began with a claim of {grounds.began_at:%Y-%m-%d %H:%M:%S} UTC.")
    if names := _named([each.resolver_id for each in grounds.resolvers], "a resolver with no name"):
        sentences.append(f"It rests on outcomes from {names}.")
    if names := _named([each.version for each in grounds.versions], "one with no name"):
        several = "s" * (len(grounds.versions) > 1)
        sentences.append(f"Those claims came from version{several} {names}.")
    return " ".join(sentences)


def _named(names: list[str | None], nameless: str) -> str:
    quoted = [f'"{name}"' if name else nameless for name in names]
    return listed(quoted, _NAMES_TOLD) if any(names) else ""
