// What was approved, and a peer's figures by version and by day.

import { asTable } from "./calibration.js";
import { trendChart } from "./charts.js";
import { h } from "./dom.js";
import { count, decimal, percent, when } from "./format.js";
import { callout, card, legend, table } from "./parts.js";

const HEADINGS = [">Claims", ">Approved", ">Scored", ">Says", ">Right", ">Brier"];

export function decisionsCard({ approvals, escalations }) {
  if (!approvals.length) return null;
  return card(
    "Decisions",
    { about: "An approved claim may be acted on without asking a person.", wide: true },
    escalations.map((text) => callout("warning", text)),
    approvals.map((text) => h("p", {}, text)),
  );
}

function figures(each) {
  return [
    ...[each.claims, each.approved, each.scored].map(count),
    ...[each.mean_confidence, each.accuracy].map(percent),
    decimal(each.brier),
  ];
}

/** The two share a row if the peer has both. */
export function trendCards({ versions, days }) {
  const [byDay, byVersion] = [days.length > 1, versions.some((each) => each.version != null)];
  const wide = !(byDay && byVersion);
  return [byDay ? daysCard(days, wide) : null, byVersion ? versionsCard(versions, wide) : null];
}

function daysCard(days, wide) {
  const scored = days.filter((each) => each.scored);
  const rows = days.toReversed().map((each) => [each.day, ...figures(each)]);
  const listing = ["Figures by day", ["Day, UTC", ...HEADINGS], rows];
  const keys = [
    ["stated", "Says"],
    ["line", "Right"],
  ];
  return card(
    "By day",
    { about: "Claims count on the day when they were made.", wide },
    scored.length > 1 ? [trendChart(scored), legend(keys), asTable(...listing)] : table(...listing),
  );
}

function versionsCard(versions, wide) {
  const nameOf = ({ version, judged, first_claim_at: first }) => [
    version == null ? h("em", {}, "None named") : h("bdi", {}, version),
    Date.parse(first) !== 0 && h("small", { class: "whole" }, `From ${when(first)}`),
    judged && h("small", {}, "By a judge's outcomes"),
  ];
  return card(
    "By version",
    { about: "Newest first. A comparison says whether a difference is more than luck.", wide },
    table(
      "Figures by version",
      ["Version", ...HEADINGS],
      versions.toReversed().map((each) => [nameOf(each), ...figures(each)]),
    ),
  );
}
