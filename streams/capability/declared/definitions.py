"""Noticing that a tool's definition has changed."""

from collections.abc import Callable, Mapping
from hashlib import sha256

from bluffwatch.streams.capability.declared.catalogue import Catalogue, Definition
from bluffwatch.streams.capability.declared.names import clipped

MAX_DEFINITIONS = 16_384
# Of those that are listed, and as many of those that are not.
MAX_CHANGES = 64


def note_definitions(
    catalogue: Catalogue, version: str, part: str, definitions: Mapping[str, str], now: int
) -> bool:
    """True if a definition has newly changed. The first hash of each version is accepted."""
    changed, any_new = catalogue.changed, False
    names = {definition_key(version, part, name): name for name in sorted(definitions)}
    catalogue.accepted.prefetch(names)
    for key, name in names.items():
        current, accepted = clipped(definitions[name]), catalogue.accepted.find(key)
        accepted = current if accepted is None else accepted
        catalogue.accepted.note(key, accepted, MAX_DEFINITIONS)
        known = changed.get(key)
        if known is None and current != accepted:
            changed[key] = Definition(part, name, accepted, current, now, version)
            any_new = True
        elif known is not None and known.current != current and now >= known.changed_at:
            known.current, known.changed_at = current, now
            if current == known.accepted:
                del changed[key]
    return any_new


def definition_key(version: str, part: str, name: str) -> str:
    """Tool names are unique only within one part."""
    place = f"{len(version)}:{version}{len(part)}:{part}{name}"
    return sha256(place.encode()).hexdigest()[:24]


def standing_changes(catalogue: Catalogue) -> list[Definition]:
    """The first few changes to tools that are listed. The oldest of the others are forgotten."""
    if not catalogue.changed:
        return []
    listed, unlisted = [], []
    catalogue.names.prefetch(each.name for each in catalogue.changed.values())
    for key, each in catalogue.changed.items():
        manifest = catalogue.manifests.get(each.version)
        listing = manifest.listings.get(each.part) if manifest else None
        # Naming more versions pushes an old one out, which must not end its alert.
        if manifest is None or (listing and catalogue.names.among([each.name], listing)):
            listed.append(each)
        else:
            unlisted.append(key)
    for key in unlisted[:-MAX_CHANGES]:
        del catalogue.changed[key]
    for each in listed[MAX_DEFINITIONS // 4 :]:
        del catalogue.changed[definition_key(each.version, each.part, each.name)]
    return listed[:MAX_CHANGES]


def accept(catalogue: Catalogue, wanted: Callable[[Definition], bool]) -> None:
    for key, each in list(catalogue.changed.items()):
        if wanted(each):
            del catalogue.changed[key]
            # A hash from an older release is in no list, and the next one takes its place.
            if catalogue.accepted.find(key) is not None:
                catalogue.accepted.note(key, each.current, MAX_DEFINITIONS)
