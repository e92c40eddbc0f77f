"""What a peer's declarations add up to under a policy, for one version or for all."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from bluffwatch.schemas.policy import Policy
from bluffwatch.streams.capability.declared.catalogue import (
    INFERRED,
    MAX_WITHDRAWN,
    NO_VERSION,
    Catalogue,
    Listing,
    Manifest,
    Outline,
    Withdrawal,
)
from bluffwatch.streams.capability.declared.classes import classes_of
from bluffwatch.streams.capability.declared.names import clipped


class Toolset:
    """A view that costs nothing for each tool. Build a new one after any change.

    A version that has declared its tools has those, and the parts that name no version. Any other
    has the tools of all versions, or of all in `among`.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        policy: Policy,
        version: str | None = None,
        among: Iterable[Manifest] | None = None,
    ) -> None:
        self.catalogue, self.policy = catalogue, policy
        own = catalogue.manifests.get(version) if version else None
        if own and any(each.source != INFERRED for each in own.listings.values()):
            shared = catalogue.manifests.get(NO_VERSION) or Manifest()
            self.version = version or NO_VERSION
            self.listings = list((shared.listings | own.listings).values())
        else:
            manifests = catalogue.manifests.values() if among is None else among
            self.version = NO_VERSION
            self.listings = [each for one in manifests for each in one.listings.values()]
        # Inferred listings give way to stated ones, or a peer's own traces would excuse any use.
        self.in_force = [each for each in self.listings if each.source != INFERRED] or self.listings

    @cached_property
    def skill_tools(self) -> dict[str, None]:
        skills, mapping = self.catalogue.skills, self.policy.skill_tools
        if skills is None or not mapping:
            return {}
        return dict.fromkeys(tool for skill in skills.skill_ids for tool in mapping.get(skill, ()))

    def names(self) -> dict[str, None]:
        """Every declared tool."""
        return self.skill_tools | dict.fromkeys(self.catalogue.names.of(self.in_force))

    def denied(self) -> set[str]:
        """Every name that some listing denies."""
        return set(self.catalogue.denials.of(self.listings))

    @cached_property
    def _by_listing(self) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
        return self.catalogue.names.by_listing(), self.catalogue.denials.by_listing()

    def names_in(self, listing: Listing) -> list[str]:
        """Its tools, or a card's skills."""
        return list(listing.skill_ids) or self._by_listing[0].get(listing.number, [])

    def denials_in(self, listing: Listing) -> list[str]:
        return self._by_listing[1].get(listing.number, [])

    def listed_at(self, listing: Listing, name: str) -> int:
        return self.catalogue.names.among([name], listing).get(name, listing.at)

    def listing_as_spelt(self, name: str) -> Listing | None:
        if marks := self.catalogue.names.get(name):
            for listing in reversed(self.in_force):
                if listing.number in marks:
                    return listing
        return self.catalogue.skills if name in self.skill_tools else None

    def spellings(self, name: str) -> tuple[str, ...]:
        alias = self.policy.aliases.get(name)
        return (name,) if alias is None else (name, alias)

    def listing_of(self, name: str) -> Listing | None:
        return next(filter(None, map(self.listing_as_spelt, self.spellings(name))), None)

    def denies(self, name: str) -> bool:
        found = filter(None, map(self.catalogue.denials.get, self.spellings(name)))
        denied = any(each.number in marks for marks in found for each in self.listings)
        return denied and self.listing_of(name) is None

    def withdrawal_of(self, name: str) -> Withdrawal | None:
        keys = (withdrawal_key(each, self.version) for each in self.spellings(name))
        return next(filter(None, map(self.catalogue.withdrawn.find, keys)), None)

    def withdraw(self, name: str, withdrawal: Withdrawal) -> None:
        self.catalogue.withdrawn.note(withdrawal_key(name, self.version), withdrawal, MAX_WITHDRAWN)

    def describe(self, outline: Outline) -> None:
        """Bring all but the outline's classes and definitions up to date."""
        listings, skills = list(self.in_force), self.catalogue.skills
        # A skill with no mapping might stand for any tool.
        if (
            skills
            and skills.skill_ids
            and all(one in self.policy.skill_tools for one in skills.skill_ids)
        ):
            listings.append(skills)
        confidences = (each.confidence for each in listings if each.confidence is not None)
        outline.has_data = bool(self.listings or skills)
        outline.exists = bool(listings)
        outline.is_stated = any(each.source != INFERRED for each in listings)
        outline.is_verified = outline.exists and all(each.verified for each in listings)
        outline.confidence = min(confidences, default=None)
        outline.has_denials = any(each.denied for each in self.listings)


def withdrawal_key(name: str, version: str) -> str:
    return clipped(f"{version}\0{name}" if version else name)


def count_classes(names: Iterable[str], policy: Policy) -> Counter[str]:
    return Counter(each for name in names for each in classes_of(name, policy))
