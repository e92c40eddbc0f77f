// The pieces that the pages are made of.

import { addressOf, peerAddress } from "./address.js";
import { alertControls } from "./controls.js";
import { h, svg } from "./dom.js";
import { NO_DATA, count, percent, when } from "./format.js";
import { icon } from "./icons.js";
import { FILTERS, STATUSES, statusOf, toneOf } from "./status.js";
import { headline, words } from "./words.js";

// A table with more columns than this stacks each row's cells where it is narrow.
const COLUMNS_ON_A_PHONE = 4;
// How a verdict says which act of an operator brought it about.
const DEEDS = {
  acknowledge: "Acknowledgement taken back",
  contingency_plan: "A plan was filed",
  new_version: "A new version was marked",
  pardon: "Pardoned",
  policy: "The policy was changed",
  reported_signal: "Reported",
  retire: "Retired",
  void_window: "Outcomes were voided",
};

export function peerLink(peerId) {
  return h("a", { class: "name", href: peerAddress(peerId) }, h("bdi", {}, peerId));
}

/** An agent wrote the link, so it is followed only to a web page, which learns nothing of ours. */
export function outsideLink(url, label = url) {
  // A name before an @ can pass for the host.
  if (!/^https?:\/\/[^/?#@\\\s]+([/?#]|$)/i.test(url)) return h("bdi", {}, url);
  const attributes = { class: "link", href: url, target: "_blank", rel: "noreferrer", title: url };
  return h("a", attributes, h("bdi", {}, label));
}

export function backButton() {
  const attributes = { class: "button back", "data-back": "", "aria-keyshortcuts": "Escape" };
  return h("button", attributes, icon("back"), "Back");
}

export function callout(tone, ...content) {
  return h("p", { class: `callout ${tone}` }, icon(tone), h("span", {}, content));
}

export function badge(tone, label = STATUSES[tone].label) {
  return h("span", { class: `badge ${tone}` }, icon(tone), label);
}

/** A peer with a caution has not been accused, and must not look proven either. */
export function statusBadge(peer) {
  const status = statusOf(peer);
  return status === "calibrated" && peer.caution
    ? badge("unknown", "Not accused yet")
    : badge(status);
}

/** A count for each filter, as a `tag` with `attributesOf(filter)`. Unknown counts are dashes. */
export function tiles(counts, tag, attributesOf, chosen = null) {
  return Object.entries(FILTERS).map(([name, { label, about, tone = name }]) => {
    const size = counts?.[name];
    if (name === "retired" && !size && name !== chosen) return null;
    return h(
      tag,
      { class: `tile ${tone}${size ? "" : " none"}`, ...attributesOf(name) },
      h("span", { class: "label" }, icon(name), label),
      h("strong", {}, count(size)),
      h("small", {}, about),
    );
  });
}

/** Names the team that a page is narrowed to, and leads to the same address without it. */
export function teamChip(team, address) {
  const attributes = { class: "button", href: addressOf({ ...address, team: null }) };
  const name = h("bdi", {}, `Team ${team}`);
  return team && h("a", { ...attributes, title: "Show every team" }, name, icon("close"));
}

export function card(title, { about, wide } = {}, ...content) {
  return h(
    "section",
    { class: wide ? "card wide" : "card", "aria-label": title },
    h("h2", {}, title),
    about && h("p", { class: "about" }, about),
    content,
  );
}

export function nothing(text) {
  return h("p", { class: "nothing" }, text);
}

/** A heading that starts with ">" marks a column of figures. */
export function table(label, headings, rows) {
  const names = headings.map((text) => text.replace(/^>/, ""));
  const kind = (index) => ({ class: headings[index].startsWith(">") ? "figure" : null });
  const head = names.map((name, index) => h("th", kind(index), name));
  const cell = (value, index) =>
    h("td", { ...kind(index), "data-name": names[index] }, value ?? NO_DATA);
  const stacks = headings.length > COLUMNS_ON_A_PHONE ? " stacks" : "";
  return h(
    "div",
    { class: `scroller${stacks}`, tabindex: 0, role: "group", "aria-label": label },
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, head)),
      h(
        "tbody",
        {},
        rows.map((row) => h("tr", {}, row.map(cell))),
      ),
    ),
  );
}

/** Each fact is [name, value, remark]. */
export function facts(...list) {
  const fact = ([name, value, remark]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value, remark && h("small", {}, remark)));
  return h("dl", { class: "facts" }, list.map(fact));
}

/** Each part is [class, name, amount, text]. */
export function shares(parts) {
  const total = parts.reduce((sum, [, , amount]) => sum + Math.max(amount, 0), 0) || 1;
  let start = 0;
  const bars = parts.map(([kind, , amount]) => {
    const width = (100 * Math.max(amount, 0)) / total;
    start += width;
    return svg("rect", { class: kind, x: `${start - width}%`, width: `${width}%`, height: "100%" });
  });
  return [
    svg("svg", { class: "shares", "aria-hidden": "true" }, bars),
    legend(parts.map(([kind, name, , text]) => [kind, `${name} ${text}`])),
  ];
}

/** Each key is [class, text]. */
export function legend(keys) {
  const key = ([kind, text]) => h("li", {}, h("i", { class: `key ${kind}` }), text);
  return h("ul", { class: "legend" }, keys.map(key));
}

function across(share) {
  return `${(100 * share).toFixed(1)}%`;
}

function span(kind, from, to) {
  return svg("line", { class: kind, x1: across(from), x2: across(to), y1: 8, y2: 8 });
}

/** Stated confidence and accuracy on one line from 0 to 100%. The bar between them is the gap. */
export function gapBar({ mean_confidence: says, accuracy: right }, tone) {
  if (right == null) return h("span", { class: "muted" }, NO_DATA);
  const label = `Says ${percent(says)}, right ${percent(right)}`;
  return svg(
    "svg",
    { class: `gap-bar ${tone}`, role: "img", "aria-label": label },
    span("track", 0, 1),
    span("gap", says, right),
    svg("circle", { class: "says", cx: across(says), cy: 8, r: 4.5 }),
    svg("circle", { class: "right", cx: across(right), cy: 8, r: 3.5 }),
  );
}

/** A value in its interval, on a line from 0 to 1. The figures must stand beside it. */
export function intervalBar(value, low, high, { tone = "info", mark = null } = {}) {
  return svg(
    "svg",
    { class: `gap-bar ${tone}`, "aria-hidden": "true" },
    span("track", 0, 1),
    mark != null && svg("line", { class: "mark", x1: across(mark), x2: across(mark), y2: 16 }),
    span("gap", low, high),
    svg("circle", { class: "right", cx: across(value), cy: 8, r: 3.5 }),
  );
}

export function timeOf(at) {
  return when(at) === NO_DATA ? null : h("time", { datetime: at, title: at }, when(at));
}

/** What an operator did, such as "Pardoned by maria: the grader was down". */
export function signed(deed, { actor, reason }) {
  return [deed, actor && [" by ", h("bdi", {}, actor)], reason && [": ", h("bdi", {}, reason)]];
}

function operatorsNote({ acknowledged, evidence }) {
  if (acknowledged) return signed(`Acknowledged until ${when(acknowledged.until)}`, acknowledged);
  const act = evidence?.operator;
  return act && signed(DEEDS[act.action] ?? words(act.action), act);
}

/** One verdict. With `named`, it leads with a link to its peer. `controls` suit a firing alert. */
export function verdictItem(verdict, { named = false, controls = false } = {}) {
  const tone = toneOf(verdict);
  const title = h("bdi", { class: "headline" }, headline(verdict));
  const action = words({ ended: verdict.status, unknown: "moved" }[tone] ?? verdict.directive);
  const code = `${verdict.verdict}, ${verdict.severity}`;
  const tag = h("span", { class: "tag", title: code }, action);
  const lead = named ? peerLink(verdict.peer_id) : [title, tag];
  const note = operatorsNote(verdict);
  return h(
    "li",
    { class: `verdict ${tone}` },
    icon(tone),
    h("div", { class: "top" }, lead, timeOf(verdict.at)),
    named && h("div", { class: "top" }, title, tag),
    h("p", named ? { class: "gist", title: verdict.message } : {}, verdict.message),
    note && h("p", { class: "note" }, note),
    controls && alertControls(verdict),
  );
}
