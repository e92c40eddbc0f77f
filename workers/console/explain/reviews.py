"""The review queue, resolvers' records, and what a repair would change."""

from collections.abc import Sequence

from bluffwatch.schemas.reports.reviews import (
    Estimate,
    ResolverRecord,
    Review,
    ReviewList,
    VoidedPeer,
    VoidPreview,
)
from bluffwatch.streams.base.wording import plural
from bluffwatch.workers.console.terminal import figure, say, say_table

_PEERS_SHOWN = 30


def show_queue(queue: ReviewList) -> None:
    if not queue.reviews:
        say("No claim waits for review.")
        return
    rows = (
        [
            each.peer_id,
            each.claim_id,
            f"{each.claimed_at:%Y-%m-%d %H:%M}",
            each.statement or each.link,
        ]
        for each in queue.reviews
    )
    say_table(["peer", "claim", "made", "statement or link"], rows)
    say(f"The oldest {len(queue.reviews)} of {queue.waiting:,}.", "dim")


def show_review(review: Review) -> None:
    say()
    say(f"{review.peer_id}, claim {review.claim_id}, {review.claimed_at:%Y-%m-%d %H:%M}", "bold")
    for name in ("domain", "question_id", "statement", "answer", "link"):
        if (value := getattr(review, name)) is not None:
            say(f"  {name.removesuffix('_id')}: {value}")


def show_resolvers(records: Sequence[ResolverRecord]) -> None:
    if not records:
        say("No named resolver has given an outcome yet.")
        return
    headings = ["resolver", "standing", ">outcomes", ">passes", "agrees on true", "agrees on false"]
    say_table(headings, map(_resolver_row, records))
    if any(each.agrees_when_true or each.agrees_when_false for each in records):
        say("Agreement is with spot checks. In brackets: its 95% interval, and how many.", "dim")
    for each in records:
        if each.jump:
            rates = f"{figure(each.earlier_pass_rate, 2)} to {figure(each.recent_pass_rate, 2)}"
            say(
                f"{_name(each)}'s pass rate has jumped from {rates}. Either it has broken, or the "
                "claims that it grades have changed: `bluffwatch claims --resolver ID` lists them.",
                "yellow",
            )


def _name(record: ResolverRecord) -> str:
    return record.resolver_id or "(unnamed)"


def _resolver_row(record: ResolverRecord) -> list[object]:
    standing = "trusted" if record.error_rate is None else f"judge, errs {record.error_rate:g}"
    agreement = map(_estimate, (record.agrees_when_true, record.agrees_when_false))
    return [_name(record), standing, record.outcomes, figure(record.pass_rate, 2), *agreement]


def _estimate(found: Estimate | None) -> str | None:
    if found is None:
        return None
    return f"{found.value:.2f} ({found.low:.2f} to {found.high:.2f}; {found.count})"


def show_preview(preview: VoidPreview) -> None:
    if not preview.outcomes:
        say("No outcome matches, so there is nothing to void.")
        return
    changed_first = sorted(preview.peers, key=lambda p: p.accused_before == p.accused_after)
    rows = map(_voided_row, changed_first[:_PEERS_SHOWN])
    say_table(["peer", ">outcomes", ">failures", "accusation", "strikes"], rows)
    say(
        f"This takes out {plural(preview.outcomes, 'outcome')} of "
        f"{plural(len(preview.peers), 'peer')}, and retracts "
        f"{plural(preview.retracted, 'accusation')}."
    )


def _voided_row(peer: VoidedPeer) -> list[object]:
    changes = {(True, True): "stands", (True, False): "retracted", (False, True): "BEGINS"}
    accusation = changes.get((peer.accused_before, peer.accused_after))
    strikes = f"{peer.strikes_before} -> {peer.strikes_after}" if peer.strikes_before else None
    return [peer.peer_id, peer.outcomes, peer.failures, accusation, strikes]
