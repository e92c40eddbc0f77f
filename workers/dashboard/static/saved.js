// The saved report: the same pages, over the data that `report.py` put in the file.

import { App } from "./app.js";
import { count } from "./format.js";
import { JOURNAL_PAGE } from "./journal.js";

const saved = JSON.parse(document.getElementById("saved").textContent);
const details = new Map(saved.details.map((detail) => [detail.report.peer_id, detail]));

async function loadPeer(peerId, offset) {
  const detail = details.get(peerId);
  if (detail) {
    const end = offset + JOURNAL_PAGE;
    const rows = detail.journal.slice(offset, end);
    const journal = { rows, next_offset: end < detail.journal.length ? end : null };
    return { report: detail.report, journal };
  }
  if (!saved.peers.some((peer) => peer.peer_id === peerId)) {
    return { absent: "No event has named this peer." };
  }
  return {
    absent:
      `This report has full detail for ${count(details.size)} of its ` +
      `${count(saved.peers.length)} peers, trouble first, and this one is not among them. ` +
      "Its figures are in the fleet table.",
  };
}

const app = new App({ live: false, loadPeer });
const partial = details.size < saved.peers.length;
app.showState("saved", `Saved report${partial ? `, ${count(details.size)} peers in detail` : ""}`);
app.fleet.show(saved);
app.feed.reset(saved.verdicts);
