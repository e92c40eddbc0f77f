"""Changing one part of a manifest, with work that grows with the event alone."""

from bluffwatch.schemas.events.capabilities import Declaration
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.capability.declared.catalogue import (
    MAX_DECLARED,
    MAX_PARTS,
    WHOLE,
    Catalogue,
    Listing,
    Manifest,
    Names,
)

DEFAULT_SOURCE = "formal"


class _Difference:
    """What a declaration does to one listing's tools, or to its denials."""

    def __init__(
        self, table: Names, listing: Listing, count: int, given: list[str], opposed: list[str]
    ) -> None:
        self._table, self._listing, self._count = table, listing, count
        self.given = dict.fromkeys(given)
        self._kept = table.among(self.given, listing) if count and given else {}
        self.new = [name for name in self.given if name not in self._kept]
        # Each with when it was first listed.
        self.gone = table.among(opposed, listing) if count and opposed else {}

    def drop_the_rest(self, now: int) -> None:
        """A replacement keeps only what a later partial declaration, which overtook it, added."""
        if len(self._kept) + len(self.gone) < self._count:
            rest = [name for name in self._table.of([self._listing]) if name not in self.given]
            held = self._table.among(rest, self._listing)
            self.gone |= {name: at for name, at in held.items() if at <= now}

    @property
    def count(self) -> int:
        return self._count + len(self.new) - len(self.gone)

    def apply(self, now: int) -> None:
        for name in self.gone:
            self._table.remove(name, self._listing)
        for name in self.new:
            self._table.add(name, self._listing, now)


class Relisting:
    """What a declaration will do to its version's manifest. Raises Refusal, and changes nothing."""

    def __init__(
        self, catalogue: Catalogue, manifest: Manifest, event: Declaration, now: int, signed: bool
    ) -> None:
        self.manifest, self.event, self.now, self.signed = manifest, event, now, signed
        self._catalogue = catalogue
        self.part = part = event.part or WHOLE
        self.is_new = part not in manifest.listings
        self.last = last = manifest.listings.get(part) or Listing(now, "")
        listed, denied = event.capabilities, event.denies
        self.tools = _Difference(catalogue.names, last, last.named, listed, denied)
        self.denials = _Difference(catalogue.denials, last, last.denied, denied, listed)
        self.replaced: dict[str, Listing] = {}
        if not event.partial:
            self.tools.drop_the_rest(now)
            self.denials.drop_the_rest(now)
        if not event.partial and part == WHOLE:
            self.replaced = {
                k: e for k, e in manifest.listings.items() if k != part and e.at <= now
            }
        replaced = self.replaced.values()
        self.drops_denials = bool(self.denials.gone) or any(each.denied for each in replaced)

        if len(manifest.listings) + self.is_new - len(replaced) > MAX_PARTS:
            raise Refusal("limit", f"a peer's declaration has at most {MAX_PARTS} parts")
        lost = last.size + sum(each.size for each in replaced)
        self.size = manifest.size - lost + self.tools.count + self.denials.count
        if self.size > MAX_DECLARED:
            raise Refusal("limit", f"a version declares and denies at most {MAX_DECLARED} names")

    def apply(self) -> None:
        manifest, listing, event, now = self.manifest, self.last, self.event, self.now
        if self.is_new:
            self._catalogue.enrol(listing)
        self.tools.apply(now)
        self.denials.apply(now)
        listing.named, listing.denied = self.tools.count, self.denials.count
        keeps_more = listing.size > len(self.tools.given) + len(self.denials.given)
        listing.verified = self.signed and (listing.verified or not keeps_more)
        listing.at, listing.confidence = max(now, listing.at), event.confidence
        listing.source = event.source or DEFAULT_SOURCE
        for key in self.replaced:
            self._catalogue.drop(manifest.listings.pop(key))
        manifest.listings[self.part] = listing
        if not event.partial:
            listing.replaced_at = now
            if self.part == WHOLE:
                manifest.replaced_at = now
