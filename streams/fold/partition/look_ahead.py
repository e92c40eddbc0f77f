"""Reading what a batch will need in a few round trips. It never affects a result."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bluffwatch.schemas.events import (
    Claim,
    Declaration,
    Event,
    LateEvidence,
    Observation,
    Resolution,
    SearchAuthorisation,
    Spans,
)
from bluffwatch.streams.base.cells import Cells
from bluffwatch.streams.base.denials import denials_key
from bluffwatch.streams.base.stored_claim import CLAIM
from bluffwatch.streams.calibration.detector.history import PAGE, PAGE_SIZE
from bluffwatch.streams.capability.declared.catalogue import catalogue_key
from bluffwatch.streams.evidence.journal import ROW
from bluffwatch.streams.fold import repeats
from bluffwatch.streams.fold.partition.roster import Roster
from bluffwatch.streams.intake.keys import KEYRING, speaker_of
from bluffwatch.streams.intake.ledger import Entry, LedgerRecord
from bluffwatch.streams.join.eligibility import GROUP
from bluffwatch.streams.join.questions import QUESTION, SHARE, question_key
from bluffwatch.streams.traces.join import cells_of

_NEWEST_PAGES = 3


class _Needs(NamedTuple):
    cells: list[str]
    # The cells of the claims that are resolved by id, and of the questions, with their one peer.
    resolved: list[str]
    questions: list[tuple[str, str | None]]
    # For each claim that is on a question: the question's cell, the peer and the question.
    answers: list[tuple[str, str, str]]
    calls: list[Observation]
    # The peers that any event names, and those that a resolution does.
    peers: set[str | None]
    judged: set[str | None]


def look_ahead(records: Sequence[LedgerRecord], roster: Roster) -> list[list[str]]:
    """Load the peers and cells that a batch will read.

    For each entry, return the key of the one claim that it makes or resolves, or "".
    """
    needs, cells = _Needs([], [], [], [], [], set(), set()), roster.ctx.cells
    keys = [_claim_keys(record.entries, needs) for record in records]
    roster.prefetch(filter(None, needs.peers | needs.judged))
    if roster.keyrings:
        speakers = {speaker_of(entry[3]) for record in records for entry in record.entries}
        needs.cells.extend(KEYRING.letter + each for each in speakers if each)
    needs.cells.extend(_catalogues(needs.calls, roster))
    cells.prefetch([*needs.cells, *needs.resolved, *_history_pages(needs.judged, roster)])
    on_questions = list(_claims_on(needs.questions, cells))
    spilled = _spilled_shares(needs.answers, cells)
    cells.prefetch([*on_questions, *spilled, *_journal_rows(needs.resolved, cells)])
    cells.prefetch(_journal_rows(on_questions, cells))
    return keys


def _claim_keys(entries: list[Entry], needs: _Needs) -> list[str]:
    keys = []
    letter, (wanted, resolved, questions, answers, calls, peers, judged) = CLAIM.letter, needs
    for _, _, _, event in entries:
        key = ""
        if type(event) is Claim:
            peers.add(event.peer_id)
            key = f"{letter}{event.peer_id}\0{event.claim_id}"
            wanted.append(key)
            if event.question_id is not None:
                wanted.append(question_key(event.question_id))
                answers.append((wanted[-1], event.peer_id, event.question_id))
            if event.evidence is not None:
                wanted.append(denials_key(event.peer_id))
            if event.group is not None:
                wanted.append(GROUP.key(event.peer_id, event.group))
        elif type(event) is Resolution:
            judged.add(event.peer_id)
            if event.claim_id is not None:
                key = f"{letter}{event.peer_id}\0{event.claim_id}"
                resolved.append(key)
            elif event.question_id is not None:
                wanted.append(question_key(event.question_id))
                questions.append((wanted[-1], event.peer_id))
        else:
            peers.add(getattr(event, "peer_id", None))
            _add_other(event, wanted)
            if type(event) is Observation:
                calls.append(event)
        if event.signature is not None:
            name = repeats.signature_name(event.signature.value)
            wanted.append(repeats.SEEN.key(getattr(event, "peer_id", None) or "", name))
        keys.append(key)
    return keys


def _add_other(event: Event, wanted: list[str]) -> None:
    if name := repeats.name_of(event):
        wanted.append(repeats.SEEN.key(getattr(event, "peer_id", ""), name))
    if type(event) is Declaration:
        wanted.append(catalogue_key(event.peer_id))
    if type(event) is LateEvidence:
        wanted.append(denials_key(event.peer_id))
    if type(event) is Spans:
        wanted += cells_of(event)
    if type(event) is LateEvidence or type(event) is SearchAuthorisation:
        wanted.append(CLAIM.key(event.peer_id, event.claim_id))


def _catalogues(calls: list[Observation], roster: Roster) -> Iterator[str]:
    """A call is looked up in its peer's catalogue, unless its tool is known to be declared."""
    for call in calls:
        if (peer := roster.loaded.get(call.peer_id)) and peer.capabilities.outline.has_data:
            tool = peer.capabilities.tools.get(call.capability)
            if tool is None or not tool.declared or call.version is not None:
                yield catalogue_key(call.peer_id)


def _history_pages(peer_ids: set[str | None], roster: Roster) -> Iterator[str]:
    """The pages of the claim whose turn is next, and of the latest that wait for theirs."""
    for peer in filter(None, map(roster.loaded.get, filter(None, peer_ids))):
        history = peer.calibration.history
        if history.waiting > len(history.tail):
            first, end = history.done // PAGE_SIZE, history.count // PAGE_SIZE
            for number in (first, *range(max(first + 1, end - _NEWEST_PAGES), end)):
                yield PAGE.key(peer.peer_id, number)


def _claims_on(questions: list[tuple[str, str | None]], cells: Cells) -> Iterator[str]:
    for key, only_peer in dict.fromkeys(questions):
        question = cells.get(QUESTION, key)
        shares = question.shares if question else {}
        for peer_id in shares if only_peer is None else [only_peer]:
            if share := shares.get(peer_id):
                yield from (CLAIM.key(peer_id, each) for each in share.claim_ids)


def _spilled_shares(answers: list[tuple[str, str, str]], cells: Cells) -> Iterator[str]:
    for key, peer_id, question_id in answers:
        question = cells.get(QUESTION, key)
        if question is not None and question.spilled:
            yield SHARE.key(peer_id, question_id)


def _journal_rows(claim_keys: list[str], cells: Cells) -> Iterator[str]:
    """An external claim's outcome is written in its journal row."""
    for key in claim_keys:
        claim = cells.get(CLAIM, key)
        if claim is not None and claim.journal_row:
            yield ROW.key(key[1 : key.index("\0")], claim.journal_row)
