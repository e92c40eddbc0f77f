// What was found in a peer's claims: where, since when, in which claims, and how it can end.

import { h } from "./dom.js";
import { count, percent, points } from "./format.js";
import { badge, card, nothing, outsideLink, table, timeOf } from "./parts.js";

export function findingsCard({ diagnoses, findings_note: about }) {
  if (!diagnoses.length) return null;
  const origin = (each) => each.origin && h("li", {}, h("bdi", {}, each.where), `. ${each.origin}`);
  return card(
    "Findings",
    { about, wide: true },
    table(
      "Findings by slice",
      ["Slice", "Finding", ">Claims", ">Says", ">Right", ">Gap", ">95% interval", "Clearing"],
      diagnoses.map((each) => [
        [h("bdi", {}, each.where), h("small", {}, each.scope)],
        badge(each.accusation ? "accused" : "info", each.label),
        count(each.count),
        percent(each.mean_confidence),
        percent(each.accuracy),
        points(each.gap),
        h("span", { class: "whole" }, `${points(each.gap_low)} to ${points(each.gap_high)}`),
        [
          each.accusation && h("progress", { value: each.clearing, "aria-label": "Clearing" }),
          h("small", {}, each.clearing_note),
        ],
      ]),
    ),
    h("ul", { class: "notes" }, diagnoses.map(origin)),
    groundsTable(diagnoses),
  );
}

function groundsTable(diagnoses) {
  const rows = diagnoses.flatMap(({ where, grounds }) =>
    [
      ["Resolver", grounds?.resolvers ?? [], "resolver_id"],
      ["Version", grounds?.versions ?? [], "version"],
    ]
      .filter(([, parts, name]) => parts.some((each) => each[name] != null))
      .flatMap(([kind, parts, name]) =>
        parts.map((each) => [
          h("bdi", {}, where),
          [`${kind} `, each[name] == null ? "with no name" : h("bdi", {}, each[name])],
          count(each.outcomes),
          count(each.failures),
        ]),
      ),
  );
  const label = "The outcomes that it rests on, by resolver and version";
  const headings = ["Slice", "From", ">Outcomes", ">False"];
  return rows.length > 0 && h("details", {}, h("summary", {}, label), table(label, headings, rows));
}

export function waysOutCard({ ways_out: ways }) {
  if (!ways.length) return null;
  const item = (way) => h("div", {}, h("dt", {}, way.label), h("dd", {}, way.sentence));
  return card("How it can end", { wide: true }, h("dl", { class: "ways" }, ways.map(item)));
}

/** A column that no claim has anything for is left out. */
function claimsTable(label, claims) {
  const named = (text) => text && h("bdi", {}, text);
  const columns = [
    ["Claim", claimCell],
    ["Made", (claim) => timeOf(claim.claimed_at)],
    ["Domain", (claim) => named(claim.domain)],
    ["Version", (claim) => named(claim.version)],
    [">Said", (claim) => percent(claim.confidence)],
    ["Outcome", (claim) => (claim.outcome ? "True" : "False")],
    ["Resolver", (claim) => named(claim.resolver_id)],
  ].filter(([, cell]) => claims.some(cell));
  return table(
    label,
    columns.map(([heading]) => heading),
    claims.map((claim) => columns.map(([, cell]) => cell(claim))),
  );
}

function claimCell({ claim_id: id, statement, link }) {
  const below = [statement && h("bdi", {}, id), statement && link && " · ", link && outsideLink(link)];
  return [h("bdi", {}, statement || id), (statement || link) && h("small", {}, below)];
}

export function exhibitsCard({ exhibits }) {
  if (!exhibits) return null;
  const { title, about, claims } = exhibits;
  if (!claims.length) return card(title, { wide: true }, nothing(about));
  const wordless = claims.some((claim) => claim.statement)
    ? ""
    : " Their words were not sent, are not kept, or are not shown to this reader.";
  return card(title, { about: about + wordless, wide: true }, claimsTable(title, claims));
}
