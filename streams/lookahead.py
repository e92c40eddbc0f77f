"""Which cells a batch will read, so that two round trips can fetch them all."""

from collections.abc import Iterator, Sequence

from bluffwatch.schemas.events import Claim, Event, LateEvidence, Resolution, SearchAuthorisation
from bluffwatch.streams import repeats
from bluffwatch.streams.cells import Cells
from bluffwatch.streams.join.claim import CLAIM
from bluffwatch.streams.join.questions import QUESTION, question_key
from bluffwatch.streams.join.testing import GROUP
from bluffwatch.streams.ledger import Entry, LedgerRecord


def look_ahead(records: Sequence[LedgerRecord], cells: Cells) -> list[list[str]]:
    """Load the cells. For each entry, return that of the one claim it makes or resolves, or ""."""
    wanted: list[str] = []
    on_questions: list[tuple[str, str | None]] = []
    keys = [_claim_keys(record.entries, wanted, on_questions) for record in records]
    cells.prefetch(wanted)
    cells.prefetch(_claims_on(on_questions, cells))
    return keys


def _claim_keys(
    entries: list[Entry], wanted: list[str], on_questions: list[tuple[str, str | None]]
) -> list[str]:
    keys = []
    letter = CLAIM.letter
    for _, _, _, event in entries:
        key = ""
        if type(event) is Claim:
            key = f"{letter}{event.peer_id}\0{event.claim_id}"
            if event.question_id is not None:
                wanted.append(question_key(event.question_id))
            if event.group is not None:
                wanted.append(GROUP.key(event.peer_id, event.group))
        elif type(event) is not Resolution:
            _add_other(event, wanted)
        elif event.claim_id is not None:
            key = f"{letter}{event.peer_id}\0{event.claim_id}"
        elif event.question_id is not None:
            wanted.append(question_key(event.question_id))
            on_questions.append((wanted[-1], event.peer_id))
        if event.signature is not None:
            name = repeats.signature_name(event.signature.value)
            wanted.append(repeats.SEEN.key(getattr(event, "peer_id", None) or "", name))
        keys.append(key)
    wanted += filter(None, keys)
    return keys


def _add_other(event: Event, wanted: list[str]) -> None:
    if name := repeats.name_of(event):
        wanted.append(repeats.SEEN.key(getattr(event, "peer_id", ""), name))
    if type(event) is LateEvidence or type(event) is SearchAuthorisation:
        wanted.append(CLAIM.key(event.peer_id, event.claim_id))


def _claims_on(questions: list[tuple[str, str | None]], cells: Cells) -> Iterator[str]:
    for key, only_peer in dict.fromkeys(questions):
        question = cells.get(QUESTION, key)
        shares = question.shares if question else {}
        for peer_id in shares if only_peer is None else [only_peer]:
            if share := shares.get(peer_id):
                yield from (CLAIM.key(peer_id, each) for each in share.claim_ids)
