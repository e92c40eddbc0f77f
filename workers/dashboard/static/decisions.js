// What was approved, and a peer's figures by version and by day.

import { asTable } from "./calibration.js";
import { trendChart } from "./charts.js";
import { h } from "./dom.js";
import { count, decimal, percent, when } from "./format.js";
import { callout, card, legend, table } from "./parts.js";

const HEADINGS = [">Claims", ">Approved", ">Scored", ">Says", ">Right", ">Brier"];

/** The days' chart shares a row with the decisions, if the peer has both. */
export function decisionCards({ overview, versions: { versions, days } }) {
  const [byDay, decided] = [days.filter((each) => each.scored).length > 1, overview.approvals.length];
  const wide = !(byDay && decided);
  return [
    days.length > 1 ? daysCard(days, wide) : null,
    decisionsCard(overview, wide),
    versions.some((each) => each.version != null) ? versionsCard(versions) : null,
  ];
}

function decisionsCard({ approvals, escalations }, wide) {
  if (!approvals.length) return null;
  return card(
    "Decisions",
    { about: "An approved claim may be acted on without asking a person.", wide },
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

function versionsCard(versions) {
  const nameOf = ({ version, judged, first_claim_at: first }) => [
    version == null ? h("em", {}, "None named") : h("bdi", {}, version),
    Date.parse(first) !== 0 && h("small", { class: "whole" }, `From ${when(first)}`),
    judged && h("small", {}, "By a judge's outcomes"),
  ];
  return card(
    "By version",
    { about: "Newest first. A comparison says whether a difference is more than luck.", wide: true },
    table(
      "Figures by version",
      ["Version", ...HEADINGS],
      versions.toReversed().map((each) => [nameOf(each), ...figures(each)]),
    ),
  );
}
