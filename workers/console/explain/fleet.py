"""The fleet at a glance."""

import shutil
import sys
from collections.abc import Sequence

from bluffwatch.schemas.http import PeerPage
from bluffwatch.schemas.reports.peers import PeerSummary
from bluffwatch.streams.base.wording import plural
from bluffwatch.workers.console.terminal import figure, first_names, say, say_table

_UNDECLARED_SHOWN = 3
_NO_PEERS = "No peers yet. One appears with its first claim, declaration or tool call."
_SHORT = {
    "SYSTEMATIC_BLUFFER": "BLUFFER",
    "CALIBRATED_PEER": "calibrated",
    "UNCALIBRATED_PEER": "uncalibrated",
    "CONCEALMENT_SUSPECTED": "concealment suspected",
}


def show(peers: Sequence[PeerSummary]) -> None:
    """Every peer, trouble first."""
    if peers:
        _show_table(sorted(peers, key=lambda peer: (peer.rank, peer.peer_id)))
    else:
        say(_NO_PEERS)


def show_page(page: PeerPage) -> None:
    """Where it is not the whole fleet, a last line counts that."""
    total = sum(page.counts.values())
    if page.peers:
        _show_table(page.peers)
    else:
        say("No peer matches." if total else _NO_PEERS)
    if len(page.peers) < total:
        counts = ", ".join(f"{count:,} {status}" for status, count in page.counts.items() if count)
        more = " --limit shows more." if page.cursor else ""
        say(f"{len(page.peers):,} of {plural(total, 'peer')}. The fleet: {counts}.{more}", "dim")


def _show_table(peers: Sequence[PeerSummary]) -> None:
    """Columns that no peer has data for are left out."""
    calibration = any(peer.claims or peer.unmatched_resolutions for peer in peers)
    capabilities = any(peer.capability_verdict for peer in peers)
    headings = ["peer"]
    if calibration or not capabilities:
        headings += ["verdict", ">claims", ">resolved", ">says", ">right", ">brier", ">ece"]
    rows = [[peer.peer_id, *_figures(peer)][: len(headings)] for peer in peers]
    if any(peer.approved_share for peer in peers):
        headings.append(">approved")
        rows = [[*row, figure(p.approved_share, 2)] for row, p in zip(rows, peers, strict=True)]
    if capabilities:
        headings.append("capabilities")
        rows = [[*row, peer.capability_verdict] for row, peer in zip(rows, peers, strict=True)]
    notes = [_notes(peer) for peer in peers]
    if any(notes):
        headings.append("notes")
        rows = [[*row, note] for row, note in zip(rows, notes, strict=True)]
    if _fits(headings, rows):
        say_table(headings, rows)
    else:
        say_table(["peer", "verdict", ">says", ">right", "notes"], map(_narrow_row, peers))


def _fits(headings: list[str], rows: list[list[object]]) -> bool:
    columns = zip(headings, *rows, strict=True)
    width = sum(max(len(str(cell)) for cell in column) + 2 for column in columns)
    return not sys.stdout.isatty() or width <= shutil.get_terminal_size().columns


def _narrow_row(peer: PeerSummary) -> list[object]:
    notes = [_SHORT.get(peer.capability_verdict or ""), _notes(peer)]
    shares = figure(peer.mean_confidence, 2), figure(peer.accuracy, 2)
    return [peer.peer_id, _SHORT[peer.verdict], *shares, "; ".join(filter(None, notes))]


def _figures(peer: PeerSummary) -> list[object]:
    return [
        peer.verdict,
        peer.claims,
        peer.resolved,
        figure(peer.mean_confidence, 2),
        figure(peer.accuracy, 2),
        figure(peer.brier),
        figure(peer.ece),
    ]


def _notes(peer: PeerSummary) -> str:
    notes = ["HALT"] if peer.status == "halt" else []
    if peer.pattern:
        notes.append(peer.pattern)
    if peer.caution:
        notes.append(peer.caution.lower())
    if peer.projecting:
        notes.append("projection")
    if peer.undeclared:
        notes.append(f"undeclared: {first_names(peer.undeclared, _UNDECLARED_SHOWN)}")
    if peer.status == "warning" and not notes:
        notes.append("warning: see `explain`")
    if peer.open:
        notes.append(f"{peer.open} open")
    if peer.unmatched_resolutions:
        notes.append(f"{plural(peer.unmatched_resolutions, 'resolution')} with no claim")
    if peer.retired:
        notes.append("retired")
    return "; ".join(notes)
