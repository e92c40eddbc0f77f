// What was understood of the spans that came.

import { get, identity } from "./api.js";
import { h } from "./dom.js";
import { count, someOf } from "./format.js";
import { said } from "./page.js";
import { card, facts, peerLink, table } from "./parts.js";
import { REASONS } from "./reasons.js";

export const TRACES = { name: "traces", label: "Traces", needs: "get_traces", cards };

async function cards({ team }, signal) {
  const report = await get("traces", { team }, { signal });
  // Spans belong to no team, so a team is told only of its own agents.
  const isWhole = !team && identity.teams == null;
  if (!report.spans && !Object.keys(report.agents).length) {
    if (!isWhole) return said("No trace has named one of the team's agents.");
    const endpoint = new URL("v1/traces", location.href).href;
    return said("No spans have come. Point an OTLP exporter at", h("code", {}, endpoint));
  }
  const figures = [
    isWhole && ["Spans", count(report.spans)],
    ["Tool calls", count(report.calls)],
    ["Claims", count(report.claims)],
    isWhole && ["Outcomes", count(report.outcomes)],
    isWhole && ["Waiting", count(report.waiting), "for a parent span"],
  ];
  const reason = (code) => REASONS[code][0].toUpperCase() + REASONS[code].slice(1);
  return [
    card("What the traces gave", { wide: true }, facts(...figures.filter(Boolean))),
    agentsCard(report.agents),
    tally("Passed over", ["Why", ">Spans"], report.passed_over, reason),
    tally("Dialects", ["Dialect", ">Spans"], report.dialects),
    tally("Evaluations", ["Name", ">Seen"], report.evaluations),
  ];
}

function mostFirst(counts) {
  return Object.entries(counts).sort(([, a], [, b]) => b - a);
}

function tally(title, headings, counts, nameOf = (name) => h("bdi", {}, name)) {
  const rows = mostFirst(counts).map(([name, number]) => [nameOf(name), count(number)]);
  return rows.length > 0 && card(title, {}, table(title, headings, rows));
}

function agentsCard(agents) {
  const rows = Object.entries(agents).map(([peerId, { tools, claims }]) => {
    const used = mostFirst(tools).map(([name, calls]) => `${name} (${count(calls)})`);
    return [peerLink(peerId), someOf(used, 8) || null, count(claims)];
  });
  const listed = table("Agents in the traces", ["Agent", "Tools, and calls", ">Claims"], rows);
  return (
    rows.length > 0 &&
    card("Agents", { about: "The latest that the traces named.", wide: true }, listed)
  );
}
