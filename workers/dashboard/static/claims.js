// What became of a peer's claims and stakes.

import { h } from "./dom.js";
import { count, percent } from "./format.js";
import { callout, card, nothing, shares, table } from "./parts.js";

const ODDITIES = {
  waiting_for_deadline: "Waiting for a deadline",
  self_resolved: "Self-resolved",
  repeats: "Repeats",
  corrections: "Corrections",
  disputed: "Disputed",
  conflicts: "Conflicts",
  unmatched_resolutions: "Resolutions with no claim yet",
  orphaned_resolutions: "Resolutions that never met a claim",
};

export function coverageCard({ coverage, overview, resolved: scored }) {
  const oddities = Object.entries(ODDITIES)
    .filter(([field]) => coverage[field])
    .map(([field, name]) => `${name}: ${count(coverage[field])}`);
  const remarks = oddities.length > 0 && h("p", { class: "about" }, oddities.join(" · "));
  if (!coverage.claims) return card("Coverage", { wide: true }, nothing(overview.coverage), remarks);
  const part = (kind, name, amount) => [kind, name, amount, count(amount)];
  return card(
    "Coverage",
    { about: overview.coverage, wide: true },
    coverage.warning && callout("warning", coverage.warning),
    shares([
      part("full", "Scored", scored),
      part("unscored", "Void or not scored", coverage.decided - scored),
      part("pending", "Open", coverage.open - coverage.overdue),
      part("late", "Overdue", coverage.overdue),
      part("lost", "Expired", coverage.expired),
    ]),
    table(
      "Coverage by confidence",
      ["Confidence", ">Claims", ">Open", ">Resolved or void"],
      coverage.bins
        .filter((bin) => bin.claims)
        .map((bin) => [
          bin.low == null ? "None stated" : `${percent(bin.low)} to ${percent(bin.high)}`,
          count(bin.claims),
          count(bin.open),
          percent(bin.decided / bin.claims),
        ]),
    ),
    remarks,
  );
}

export function stakesCard({ stakes, overview }) {
  if (!overview.stakes) return null;
  return card(
    "Stakes",
    { about: overview.stakes, wide: true },
    overview.low_stakes && callout("warning", overview.low_stakes),
    shares([
      ["full", "Available", stakes.available, ""],
      ["pending", "Held", stakes.held, ""],
      ["lost", "Forfeited, and not renewed", stakes.forfeited - stakes.renewed, ""],
    ]),
  );
}
