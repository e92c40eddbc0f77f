"""Taking in what a peer says that it can do."""

from msgspec import structs

from bluffwatch.schemas.events.capabilities import Declaration
from bluffwatch.schemas.fields import version_name
from bluffwatch.streams.base.cells import CellKind
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.errors import Refusal
from bluffwatch.streams.base.guard import CardKeys
from bluffwatch.streams.base.times import BEFORE_ALL
from bluffwatch.streams.capability.declared.cards import check_card, parse_card
from bluffwatch.streams.capability.declared.catalogue import (
    INFERRED,
    MAX_DECLARED_IN_ALL,
    MAX_VERSIONS,
    MAX_WITHDRAWN,
    NO_VERSION,
    WHOLE,
    Catalogue,
    Listing,
    Manifest,
    Withdrawal,
    load,
)
from bluffwatch.streams.capability.declared.definitions import (
    definition_key,
    note_definitions,
    standing_changes,
)
from bluffwatch.streams.capability.declared.relisting import DEFAULT_SOURCE, Relisting
from bluffwatch.streams.capability.declared.toolset import Toolset, withdrawal_key
from bluffwatch.streams.capability.grace import grace_end, judge_uses
from bluffwatch.streams.capability.record import Capabilities
from bluffwatch.streams.capability.redeclaring import (
    Change,
    credit_overtaken,
    follow_declaration,
    follow_policy,
    share_denials,
    standing_of,
)

# The signed card is kept so that a key registered or revoked later takes effect.
_CARD = CellKind("p", str)


def card_key(peer_id: str) -> str:
    return _CARD.key(peer_id, "card")


def declare(
    record: Capabilities, ctx: Context, event: Declaration, card_keys: CardKeys, signed: bool
) -> bool:
    """Take in a declaration. False if no finding can have changed."""
    _check(event)
    card_verified = _check_card(event, card_keys)
    outline, now, part = record.outline, ctx.time, event.part or WHOLE
    catalogue = load(ctx, outline)
    version = version_name(event.version) or NO_VERSION
    manifest = catalogue.manifests.get(version) or Manifest(since=now)
    last = manifest.listings.get(part)

    # A declaration that arrives after its replacement is overtaken, unless it only offers tools.
    lists_tools = event.skills is None or bool(event.capabilities or event.denies)
    own_replaced_at = last.replaced_at if last else None
    replaced_at = max(manifest.replaced_at, last.replaced_at) if last else manifest.replaced_at
    overtaken = now < replaced_at and not (event.partial and event.source == INFERRED)
    relists = lists_tools and not overtaken
    relisting = Relisting(catalogue, manifest, event, now, signed) if relists else None

    changed = judge_uses(record, ctx, now - 1)
    was = structs.replace(outline)
    denials_changed = bool(event.denies)
    added = redefined = False
    if relisting:
        change = _relist(record, ctx, catalogue, version, relisting)
        denials_changed |= relisting.drops_denials
        if event.definitions:
            redefined = note_definitions(catalogue, version, part, event.definitions, now)
        added, seen = follow_declaration(record, ctx, catalogue, change)
        denials_changed |= any(map(catalogue.denials.get, change.before))
        changed |= seen
    elif lists_tools:
        withdrawal = Withdrawal(replaced_at, deliberate=replaced_at == own_replaced_at)
        toolset = Toolset(catalogue, ctx.policy, version)
        credit_overtaken(record, ctx, toolset, event.capabilities, withdrawal)
        changed = True
    if event.skills is not None:
        added |= _take_skills(record, ctx, catalogue, event, signed or card_verified)
        changed = denials_changed = True

    outline.changed = standing_changes(catalogue)
    catalogue.save()
    if (denials_changed and outline.has_denials) or was.has_denials != outline.has_denials:
        share_denials(ctx, Toolset(catalogue, ctx.policy))
    is_news = (added or redefined) and now > grace_end(record.disclosure_at, ctx.policy)
    if record.disclosure_verified and is_news:
        # This is no longer the declaration that the operator verified.
        record.disclosure_verified, changed = False, True
    return changed or outline != was


def _relist(
    record: Capabilities, ctx: Context, catalogue: Catalogue, version: str, relisting: Relisting
) -> Change:
    manifests, outline = catalogue.manifests, record.outline
    is_new_version = bool(version) and version not in manifests
    evicted = _stalest_versions(catalogue, version, relisting.size)
    of_evicted = [each for name in evicted for each in manifests[name].listings.values()]
    before = _standing_before(catalogue, ctx, relisting, of_evicted)
    may_be_late = outline.is_stated and (is_new_version or not relisting.is_new)

    relisting.apply()
    if is_new_version:
        outline.versions = relisting.manifest.number = outline.versions + 1
    for listing in of_evicted:
        catalogue.drop(listing)
    for name in (*evicted, version):
        manifests.pop(name, None)
    manifests[version] = relisting.manifest
    relisting.drops_denials |= bool(evicted)
    return Change(version, before, relisting.tools.gone, may_be_late)


def _standing_before(
    catalogue: Catalogue, ctx: Context, relisting: Relisting, evicted: list[Listing]
) -> dict[str, bool | None]:
    """Of each name that the declaration may touch."""
    leaving = [*relisting.replaced.values(), *evicted]
    touched = [*relisting.tools.new, *relisting.tools.gone]
    # Which listings are in force turns on their sources.
    is_inferred = relisting.event.source == INFERRED
    flips = not relisting.is_new and (relisting.last.source == INFERRED) != is_inferred
    if not (touched or leaving or flips or relisting.is_new):
        return {}
    toolset = Toolset(catalogue, ctx.policy)
    stated = any(each.source != INFERRED for each in toolset.listings)
    if flips or (not stated and not is_inferred) or (is_inferred and leaving):
        leaving = toolset.listings
    return standing_of([*touched, *catalogue.names.of(leaving)], toolset)


def _stalest_versions(catalogue: Catalogue, version: str, size: int) -> list[str]:
    """The versions that must make way, once `version` has so many names."""
    others = {name: each.size for name, each in catalogue.manifests.items() if name != version}
    named = [name for name in others if name != NO_VERSION]
    room, total, evicted = MAX_VERSIONS - bool(version), size + sum(others.values()), 0
    while len(named) - evicted > room or total > MAX_DECLARED_IN_ALL:
        total -= others[named[evicted]]
        evicted += 1
    return named[:evicted]


def _take_skills(
    record: Capabilities, ctx: Context, catalogue: Catalogue, event: Declaration, verified: bool
) -> bool:
    """True if the peer now declares a tool that it did not."""
    now, policy, skills, last = ctx.time, ctx.policy, event.skills or [], catalogue.skills
    toolset = Toolset(catalogue, policy)
    tools = dict.fromkeys(tool for skill in skills for tool in policy.skill_tools.get(skill, ()))
    if last and now < last.at:
        credit_overtaken(record, ctx, toolset, tools, Withdrawal(last.at, deliberate=True))
        return False
    before = standing_of(toolset.skill_tools | tools, toolset)
    dropped = {
        tool: listed_at
        for skill, listed_at in (last.skill_ids.items() if last else ())
        for tool in policy.skill_tools.get(skill, ())
        if tool not in tools
    }
    names = {skill: last.skill_ids.get(skill, now) if last else now for skill in skills}
    source = event.source or DEFAULT_SOURCE
    catalogue.skills = Listing(now, source, event.confidence, verified, names)
    if event.signed_card is not None or record.has_signed_card:
        ctx.cells.put(card_key(ctx.peer_id), event.signed_card)
    record.has_signed_card = event.signed_card is not None
    change = Change(NO_VERSION, before, dropped, record.outline.is_stated and last is not None)
    return follow_declaration(record, ctx, catalogue, change)[0]


def recheck_card(record: Capabilities, ctx: Context, card_keys: CardKeys) -> None:
    """Check the last signed card against a changed set of keys."""
    if not record.has_signed_card:
        return
    catalogue, text = load(ctx), ctx.cells.get(_CARD, card_key(ctx.peer_id))
    assert catalogue.skills is not None
    assert text is not None
    try:
        proof = check_card(parse_card(text, list(catalogue.skills.skill_ids)), card_keys)
    except Refusal:
        proof = "forged"  # An older release accepted cards of any depth.
    catalogue.skills.verified = proof == "verified"
    Toolset(catalogue, ctx.policy).describe(record.outline)
    catalogue.save()


def move_to_catalogue(record: Capabilities, ctx: Context) -> None:
    """Migrate from format 1. Its hashes were made otherwise, so each tool's next is its first."""
    if not (record.listings or record.skills):
        return
    catalogue = load(ctx, record.outline)
    catalogue.skills = record.skills
    if record.listings:
        catalogue.manifests[NO_VERSION] = Manifest(record.listings, record.replaced_at)
    for listing in record.listings.values():
        catalogue.enrol(listing)
        for name, at in listing.skill_ids.items():
            catalogue.names.add(name, listing, at)
        for name, at in listing.old_denials.items():
            catalogue.denials.add(name, listing, at)
        listing.named, listing.denied = len(listing.skill_ids), len(listing.old_denials)
        listing.skill_ids, listing.old_denials = {}, {}
    for name, withdrawal in record.withdrawn.items():
        catalogue.withdrawn.note(withdrawal_key(name, NO_VERSION), withdrawal, MAX_WITHDRAWN)
    for each in record.definitions.values():
        if each.current != each.accepted:
            catalogue.changed[definition_key(NO_VERSION, each.part, each.name)] = each
    record.listings, record.skills, record.withdrawn, record.definitions = {}, None, {}, {}
    record.replaced_at = BEFORE_ALL
    follow_policy(record, ctx, catalogue)
    catalogue.save()
    if record.outline.has_denials:
        share_denials(ctx, Toolset(catalogue, ctx.policy))


def _check(event: Declaration) -> None:
    if not (event.denies or event.definitions):
        return
    listed = set(event.capabilities)
    if both := listed.intersection(event.denies):
        raise Refusal("invalid", f"{min(both)!r} is both declared and denied")
    if stray := event.definitions.keys() - listed:
        raise Refusal("invalid", f"{min(stray)!r} is in definitions but not in capabilities")


def _check_card(event: Declaration, card_keys: CardKeys) -> bool:
    if event.signed_card is None:
        return False
    proof = check_card(parse_card(event.signed_card, event.skills), card_keys)
    if proof == "forged":
        raise Refusal("bad_signature", "the agent card does not match its registered key")
    return proof == "verified"
