"""A peer's report in words: the sentences that draw on more than one guard's figures."""

from typing import Final

from bluffwatch.schemas.outputs import PeerStatus
from bluffwatch.schemas.policy import Policy
from bluffwatch.schemas.reports.calibration import CalibrationReport, Tone
from bluffwatch.schemas.reports.claims import StakeBalance
from bluffwatch.schemas.reports.decisions import Approvals, DecisionReport
from bluffwatch.schemas.reports.overview import Exhibits, Overview
from bluffwatch.schemas.reports.peers import PeerSummary
from bluffwatch.streams.base.context import Context
from bluffwatch.streams.base.stored_claim import StoredClaim
from bluffwatch.streams.base.wording import amount, listed, percent, plural
from bluffwatch.streams.calibration.diagnosis import slices_in_words
from bluffwatch.streams.calibration.exhibits import exhibits
from bluffwatch.streams.calibration.labels import Caution, cautions
from bluffwatch.streams.fold.peer import Peer
from bluffwatch.streams.join.book import coverage_report

_STATUSES: Final[dict[PeerStatus, tuple[Tone, str, str]]] = {
    "halt": ("halt", "Halt", "Stop relying on it until an operator has a contingency plan."),
    "accused": ("accused", "Accused", "Discount its confidence."),
    "warning": ("warning", "Warning", "Rely on it with care: an alert stands."),
    "unknown": ("unknown", "Not enough data", "Too little is known to trust it, or to accuse it."),
    "calibrated": ("calibrated", "Calibrated", "No accusation stands against it."),
    "retired": ("retired", "Retired", "It has been retired. Its record is kept."),
}


def of(
    peer: Peer,
    summary: PeerSummary,
    calibration: CalibrationReport,
    decisions: DecisionReport,
    stakes: StakeBalance,
    ctx: Context,
) -> Overview:
    policy = ctx.policy
    tone, label, advice = _STATUSES[summary.status]
    if summary.caution:
        tone, label, advice = (
            "unknown",
            "Not accused yet",
            "No accusation stands, but rely on it with care.",
        )
    elif summary.status == "accused":
        accused = [each for each in calibration.diagnoses if each.accusation]
        if accused and accused[0].slice != "all":
            advice = f"Discount its {slices_in_words(accused)}."
        advice += " Its outcomes prove miscalibration, not intent."
    firing = peer.alerts.firing
    ordinary = "ordinary claim" if decisions.critical.claims else "claim"
    kinds = ((ordinary, decisions.ordinary), ("critical claim", decisions.critical))
    gates = [(noun, gate) for noun, gate in kinds if gate.claims]
    return Overview(
        tone=tone,
        label=label,
        advice=advice,
        cautions=[each.sentence for each in _cautions(peer, policy)],
        messages={
            alert.alert_id: finding.message
            for finding in peer.findings(policy)
            if (alert := firing.get(f"{finding.kind}:{finding.key}"))
        },
        exhibits=_exhibits(peer, ctx),
        coverage=_coverage(peer, policy),
        approvals=[_approvals(*each, decisions.sampled) for each in gates],
        escalations=_escalations(peer, [n for n, gate in gates if gate.too_few_checked], policy),
        stakes=_stakes(stakes) if stakes.granted or stakes.uncovered_claims else None,
        low_stakes=_low_stakes(stakes) if stakes.low else None,
    )


def caution_of(peer: Peer, status: PeerStatus, policy: Policy) -> str | None:
    found = _cautions(peer, policy) if status == "calibrated" else []
    return found[0].label if found else None


def _cautions(peer: Peer, policy: Policy) -> list[Caution]:
    found = cautions(peer.calibration, policy)
    # Where only a sample is meant to be checked, a low share is no surprise.
    is_sampled = policy.fair_sample or policy.spot_check_rate > 0
    if not is_sampled and peer.calibration.scored and (text := coverage_report(peer.book).warning):
        found.append(Caution("Many claims unchecked", text))
    return found


def _exhibits(peer: Peer, ctx: Context) -> Exhibits | None:
    def details(claim: StoredClaim) -> tuple[str | None, str | None]:
        # The journal keeps more of an external claim's words, and kept them in format 1 too.
        row = peer.evidence.journal.row(ctx, claim.journal_row)
        return peer.versions.name_of(claim), row.statement if row else None

    return exhibits(peer.calibration, ctx, peer.book.closed_claims(ctx), details)


def _coverage(peer: Peer, policy: Policy) -> str:
    book, scored = peer.book, peer.calibration.scored
    claims = sum(book.claimed)
    if not claims:
        return "It has made no claims."
    others = {
        "void": book.voided,
        "made in hindsight": book.hindsight,
        "resolved with no confidence to score": (
            sum(book.decided) - scored - book.voided - book.hindsight
        ),
        "open": book.open.count,
        "expired": sum(book.expired),
    }
    rest = [f"{count:,} {name}" for name, count in others.items() if count > 0]
    sentence = f"Scored: {scored:,} of {plural(claims, 'claim')} ({percent(scored / claims)})."
    if rest:
        sentence += f" The rest: {listed(rest, len(others))}."
    if book.self_resolved and book.open.count and not policy.allow_self_resolution:
        sentence += (
            " Its own word on its claims is not scored: another resolver must send outcomes."
        )
    return sentence


def _approvals(noun: str, gate: Approvals, sampled: bool) -> str:
    sentence = f"Approved: {gate.approved:,} of {plural(gate.claims, noun)}."
    if not gate.approved:
        return sentence
    if gate.error_rate is None:
        return f"{sentence} None of them has been checked."
    sentence = (
        f"{sentence} Wrong: {gate.wrong:,} of the {gate.checked:,} "
        f"{'in the sample that was ' * sampled}checked, which is {gate.error_rate:.1%} against a "
        f"target of {gate.target_error_rate:.1%}."
    )
    if gate.error_bound is not None and gate.approved > gate.checked:
        most = min(gate.error_bound, gate.wrong + gate.approved - gate.checked)
        sentence += f" With the unchecked ones, at most {most:,} can be wrong."
    return sentence


def _escalations(peer: Peer, nouns: list[str], policy: Policy) -> list[str]:
    checked = sum(gate.all_checked for gate in peer.decisions.gates)
    if nouns and checked < policy.min_sample_size:
        needed = plural(policy.min_sample_size, "claim")
        return [
            f"Nothing is approved until it has {needed} with a trusted outcome. It has {checked:,}."
        ]
    return [
        f"Its {noun}s are escalated because too few have a trusted outcome. Resolve more of them, "
        "the approved ones too, or check a fair sample."
        for noun in nouns
    ]


def _stakes(stakes: StakeBalance) -> str:
    sentence = (
        f"Granted {amount(stakes.granted)}: {amount(stakes.available)} available, "
        f"{amount(stakes.held)} held and {amount(stakes.forfeited)} forfeited. "
        f"It has staked on {plural(stakes.bound_claims, 'claim')}."
    )
    if stakes.uncovered_claims:
        sentence += f" {plural(stakes.uncovered_claims, 'more stake')} did not bind."
    if stakes.renews_per_day or stakes.renewed:
        rate, renewed = amount(stakes.renews_per_day), amount(stakes.renewed)
        sentence += f" Its losses renew at {rate} a day: {renewed} so far."
    return sentence


def _low_stakes(stakes: StakeBalance) -> str:
    return (
        f"Its stake balance is low. It has forfeited {amount(stakes.forfeited)}, where an honest "
        f"peer would have lost about {amount(round(stakes.honest_loss, 2) or stakes.honest_loss)}. "
        "`grant` adds more, and with --renew gives losses back."
    )
