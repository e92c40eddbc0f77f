// The fleet table's columns. A row is { peer, status, findings, order }, where order is by id.

import { peerAddress } from "./address.js";
import { h } from "./dom.js";
import { count, decimal, gapOf, percent, points } from "./format.js";
import { badge, gapBar } from "./parts.js";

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

function nameCell({ peer, findings }) {
  const link = { href: peerAddress(peer.peer_id), tabindex: -1, title: peer.peer_id };
  const text = findings.join(" · ");
  return [h("a", link, h("bdi", {}, peer.peer_id)), text && h("small", { title: text }, text)];
}

function gapCell({ peer, status }) {
  const gap = gapOf(peer);
  const tone = { SYSTEMATIC_BLUFFER: "accused", UNCALIBRATED_PEER: "unknown" }[peer.verdict];
  const bar = gap != null && gapBar(peer, status === "retired" ? status : (tone ?? "info"));
  return [bar, h("span", {}, points(gap))];
}

export const COLUMNS = [
  { name: "peer", label: "Peer", value: (row) => row.order, cell: nameCell },
  {
    name: "status",
    label: "Status",
    about: "Trouble first",
    value: (row) => row.peer.rank,
    cell: (row) => badge(row.status),
  },
  figure("says", "Says", "Mean stated confidence", (peer) => peer.mean_confidence, percent),
  figure("right", "Right", "Share of claims that were true", (peer) => peer.accuracy, percent),
  { ...figure("gap", "Gap", "Says minus right, in points", gapOf, points), cell: gapCell },
  figure("brier", "Brier", "Mean squared error: lower is better", (peer) => peer.brier, decimal),
  figure("ece", "ECE", "Expected calibration error", (peer) => peer.ece, decimal),
  figure("scored", "Scored", "Claims with an outcome", (peer) => peer.resolved, count),
];

/** Rows with no data come last, whichever way the rest run. */
export function sorted(rows, column, descending) {
  const sign = descending ? -1 : 1;
  return rows.toSorted((a, b) => {
    const [first, second] = [column.value(a), column.value(b)];
    return (first == null) - (second == null) || sign * (first - second) || a.order - b.order;
  });
}
