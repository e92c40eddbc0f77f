"""All that a peer has declared.

It can be large, so the record has only an outline. One cell has the listings, and whatever there is
for each name is in pages beside it.
"""

from collections.abc import Collection, Iterable

from msgspec import Struct, field

from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.paged_dict import PagedDict, Pages, RecentDict
from bluffwatch.streams.base.times import BEFORE_ALL

MAX_PARTS = 32
MAX_DECLARED = 4096
MAX_VERSIONS = 8
MAX_DECLARED_IN_ALL = 16_384
MAX_WITHDRAWN = 4096

# The key of a declaration with no part, and of a plan, report or signal about the whole peer.
WHOLE = ""
NO_VERSION = ""
INFERRED = "inferred"


class Listing(Struct, array_like=True):
    """One part of the declaration, or a card."""

    at: int
    source: str
    confidence: float | None = None
    verified: bool = False
    # A card's skills, each with when it was first listed.
    skill_ids: dict[str, int] = {}
    # For the migration: format 1 kept a part's tools in `skill_ids`, and its denials here.
    old_denials: dict[str, int] = {}
    # Its last declaration that was not partial.
    replaced_at: int = BEFORE_ALL
    # Its mark in the catalogue's `names` and `denials`, and how many of each have that mark.
    number: int = 0
    named: int = 0
    denied: int = 0

    @property
    def size(self) -> int:
        return self.named + self.denied


class Manifest(Struct, array_like=True):
    """What one version has declared, by part."""

    listings: dict[str, Listing] = {}
    # When the last declaration with no part replaced all the others.
    replaced_at: int = BEFORE_ALL
    # Its place among all the versions that the peer has named, from 1, and when it was named.
    number: int = 0
    since: int = BEFORE_ALL

    @property
    def size(self) -> int:
        return sum(listing.size for listing in self.listings.values())


class Withdrawal(Struct, array_like=True, gc=False):
    """Not `deliberate` if the tool only went with a part or a version that was replaced."""

    at: int
    deliberate: bool
    # When the grace for old replicas began, if they have one.
    rolling_since: int | None = None
    # Whether the tool had only just been declared, after it was used. No call is then excused.
    retracted: bool = False


class Definition(Struct, array_like=True, gc=False):
    """A tool whose hash is not the one that was first seen, or last accepted."""

    part: str
    name: str
    accepted: str
    current: str
    changed_at: int = BEFORE_ALL
    version: str = NO_VERSION


# For a name: the number of each listing that has it, and when that first listed it.
Marks = dict[int, int]


class _Stored(Struct, array_like=True):
    manifests: dict[str, Manifest] = {}
    skills: Listing | None = None
    changed: dict[str, Definition] = {}
    listings_made: int = 0
    names: Pages[Marks] = field(default_factory=Pages)
    denials: Pages[Marks] = field(default_factory=Pages)
    withdrawn: Pages[tuple[int, Withdrawal]] = field(default_factory=Pages)
    accepted: Pages[tuple[int, str]] = field(default_factory=Pages)


_STORED = CellKind("D", _Stored)
_MARKS = CellKind("D", dict[str, Marks])
_WITHDRAWN = CellKind("D", dict[str, tuple[int, Withdrawal]])
_ACCEPTED = CellKind("D", dict[str, tuple[int, str]])


class Names(PagedDict[Marks]):
    """The names that listings declare, or those that they deny."""

    __slots__ = ()

    def among(self, names: Collection[str], listing: Listing) -> dict[str, int]:
        """Those of the names that the listing has, each with when it was first listed."""
        self.prefetch(names)
        found = zip(names, map(self.get, names), strict=True)
        number = listing.number
        return {name: marks[number] for name, marks in found if marks and number in marks}

    def of(self, listings: Iterable[Listing]) -> list[str]:
        """This reads every page."""
        numbers = {listing.number for listing in listings}
        items = self.items() if numbers else ()
        return [name for name, marks in items if not numbers.isdisjoint(marks)]

    def by_listing(self) -> dict[int, list[str]]:
        names: dict[int, list[str]] = {}
        for name, marks in self.items():
            for number in marks:
                names.setdefault(number, []).append(name)
        return names

    def add(self, name: str, listing: Listing, at: int) -> None:
        self.put(name, (self.get(name) or {}) | {listing.number: at})

    def remove(self, name: str, listing: Listing) -> None:
        marks = self.pop(name) or {}
        del marks[listing.number]
        if marks:
            self.put(name, marks)


class Catalogue:
    """A view for one event. Eviction relies on the order of `manifests` and `changed`."""

    def __init__(self, ctx: Context, *, exists: bool) -> None:
        cells, key = self._cells, self._key = ctx.cells, catalogue_key(ctx.peer_id)
        stored = self._stored = (cells.get(_STORED, key) if exists else None) or _Stored()
        # The version that declared last is the last.
        self.manifests, self.skills = stored.manifests, stored.skills
        self.names = Names(stored.names, cells, _MARKS, f"{key}names")
        self.denials = Names(stored.denials, cells, _MARKS, f"{key}denials")
        self.withdrawn = RecentDict(stored.withdrawn, cells, _WITHDRAWN, f"{key}withdrawn")
        # Both outlast a tool's withdrawal, so that relisting hides no change.
        self.accepted = RecentDict(stored.accepted, cells, _ACCEPTED, f"{key}accepted")
        self.changed = stored.changed

    def enrol(self, listing: Listing) -> None:
        """Give a new listing its number."""
        listing.number = self._stored.listings_made = self._stored.listings_made + 1

    def drop(self, listing: Listing) -> None:
        """Take the names of a listing that is going."""
        for table, count in ((self.names, listing.named), (self.denials, listing.denied)):
            for name in table.of([listing]) if count else ():
                table.remove(name, listing)

    def save(self) -> None:
        self._stored.skills = self.skills
        self._cells.put(self._key, self._stored)

    def delete(self) -> None:
        for table in (self.names, self.denials, self.withdrawn, self.accepted):
            table.clear()
        self._cells.delete(self._key)


class Outline(Struct, omit_defaults=True):
    """What findings, and the usual observation, need to know of the catalogue."""

    has_data: bool = False
    exists: bool = False
    # Only a peer that has itself said what its tools are can be said to hide one.
    is_stated: bool = False
    is_verified: bool = False
    confidence: float | None = None
    has_denials: bool = False
    # How many versions it has ever named in a declaration.
    versions: int = 0
    # How many declared tools each class has.
    classes: dict[str, int] = {}
    changed: list[Definition] = []


def catalogue_key(peer_id: str) -> str:
    return _STORED.key(peer_id, "")


def load(ctx: Context, outline: Outline | None = None) -> Catalogue:
    """With the outline, nothing is read for a peer that has never declared."""
    return Catalogue(ctx, exists=outline is None or outline.has_data)
