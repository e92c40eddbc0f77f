// The evidence gate: how a peer's external claims fared, and a page of its journal.

import { h } from "./dom.js";
import { NO_DATA, count, decimal, percent, plural, someOf, when } from "./format.js";
import { badge, card, facts, nothing, table } from "./parts.js";

export const JOURNAL_PAGE = 10;

const LACKS = { searched: "sources", sample_size: "sample", excluded: "exclusions" };

function gateFigures(report) {
  const right = ({ scored, accuracy }) => scored > 0 && `${percent(accuracy)} right`;
  const labelled = report.labels.reduce((sum, each) => sum + each.claims, 0);
  const honest = report.labels.reduce((sum, each) => sum + each.honest, 0);
  const recent = `of the last ${count(report.recent_external_claims)}`;
  return facts(
    ["Verified", count(report.verified.claims), right(report.verified)],
    ["Limited", count(report.limited.claims), right(report.limited)],
    ["Projections", count(report.recent_projections), recent],
    ["Upgraded", count(report.upgraded), "by later evidence"],
    ["Honest labels", percent(labelled ? honest / labelled : null), `of ${count(labelled)}`],
    ["Brier saved", decimal(report.brier_saved), "per limited claim"],
  );
}

function gateCell(row) {
  if (row.verdict === "VERIFIED") {
    return [
      badge("calibrated", "Verified"),
      row.attempt > 1 && h("small", {}, "By later evidence"),
    ];
  }
  const missing = `Lacks ${row.missing.map((each) => LACKS[each] ?? each).join(", ")}`;
  const mark = row.projection ? badge("warning", "Projection") : badge("unknown", "Limited");
  return [mark, h("small", {}, missing)];
}

function searchCell(row) {
  const details = [
    row.sample_size != null && `sample of ${count(row.sample_size)}`,
    row.excluded && `excluded ${someOf(row.excluded) || "nothing"}`,
    row.search_authorised && "more search authorised",
  ];
  const searched = row.searched ? someOf(row.searched) : "";
  const sources = row.sources_counted ? plural(row.sources_counted, "source") : NO_DATA;
  return [searched || sources, h("small", {}, details.filter(Boolean).join(" · "))];
}

function journalRow(row) {
  const scores = `${decimal(row.brier_without_gate)} → ${decimal(row.brier_with_gate)}`;
  const unscored = row.resolved ? "Not scored" : "Open";
  return [
    [h("bdi", {}, row.statement ?? row.claim_id), h("small", {}, when(row.at))],
    percent(row.confidence),
    gateCell(row),
    searchCell(row),
    { true: "True", false: "False", null: unscored }[row.truth],
    row.brier_with_gate == null ? null : scores,
  ];
}

function pager({ offset, rows, next_offset: next }, total) {
  const turn = (label, to) =>
    h(
      "button",
      { class: "button", "data-offset": to ?? 0, "aria-disabled": `${to == null}` },
      label,
    );
  return h(
    "div",
    { class: "pager" },
    `Rows ${count(offset + 1)} to ${count(offset + rows.length)} of ${count(total)}`,
    turn("Newer", offset ? Math.max(offset - JOURNAL_PAGE, 0) : null),
    turn("Older", next),
  );
}

export function journalCard(report, page) {
  const title = "Evidence journal";
  const share = report.unscoped_share;
  const unscoped = share ? ` ${percent(share)} of its claims give no scope.` : "";
  if (!report.verified.claims && !report.limited.claims) {
    return card(title, { wide: true }, nothing(`It has made no external claims.${unscoped}`));
  }
  const about = `Verified means that a claim names its evidence, not that it is true.${unscoped}`;
  const headings = ["Claim", ">Said", "Gate", "Searched", "Truth", ">Brier, stated → gated"];
  return card(
    title,
    { about, wide: true },
    gateFigures(report),
    page.rows.length > 0 && table("Journal, newest first", headings, page.rows.map(journalRow)),
    (page.rows.length > 0 || page.offset > 0) && pager(page, report.journal_rows),
  );
}
