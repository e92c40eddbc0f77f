// The fleet table's columns. A row is { peer, status, findings }, and `order` is its place by id.

import { peerAddress } from "./address.js";
import { h } from "./dom.js";
import { count, decimal, gapOf, percent, points } from "./format.js";
import { gapBar, statusBadge } from "./parts.js";

function figure(name, label, about, value, format) {
  return {
    name,
    label,
    about,
    figure: true,
    value: (row) => value(row.peer),
    cell: (row) => format(value(row.peer)),
  };
}

/** A name wraps and is never cut, since two may differ anywhere. */
function nameCell({ peer, findings }) {
  const link = h(
    "a",
    { href: peerAddress(peer.peer_id), tabindex: -1 },
    h("bdi", {}, peer.peer_id),
  );
  const text = findings.join(" · ");
  const team = peer.team != null && h("bdi", { class: "team" }, peer.team);
  return [h("div", {}, link, team), text && h("small", { title: text }, text)];
}

function gapCell({ peer, status }) {
  const gap = gapOf(peer);
  const tone = { SYSTEMATIC_BLUFFER: "accused", UNCALIBRATED_PEER: "unknown" }[peer.verdict];
  const bar = gap != null && gapBar(peer, status === "retired" ? status : (tone ?? "info"));
  return [bar, h("span", {}, points(gap))];
}

/** `order` names the server's, for a fleet that it pages. Figures run from high to low. */
export const COLUMNS = [
  { name: "peer", label: "Peer", order: "peer_id", value: (row) => row.order, cell: nameCell },
  {
    name: "status",
    label: "Status",
    about: "Trouble first",
    order: "status",
    value: (row) => row.peer.rank,
    cell: (row) => statusBadge(row.peer),
  },
  figure("says", "Says", "Mean stated confidence", (peer) => peer.mean_confidence, percent),
  figure("right", "Right", "Share of claims that were true", (peer) => peer.accuracy, percent),
  {
    ...figure("gap", "Gap", "Says minus right, in points. Too little data sorts last.", gapOf),
    order: "gap",
    isDoubtful: (row) => row.peer.verdict === "UNCALIBRATED_PEER",
    cell: gapCell,
  },
  {
    ...figure("brier", "Brier", "Mean squared error: lower is better", (p) => p.brier, decimal),
    order: "brier",
  },
  figure("ece", "ECE", "Expected calibration error", (peer) => peer.ece, decimal),
  figure("scored", "Scored", "Claims with an outcome", (peer) => peer.resolved, count),
];

/** The default is the status. */
export function columnNamed(name) {
  return COLUMNS.find((column) => column.name === (name ?? "status"));
}
