// The pieces that the pages are made of.

import { peerAddress } from "./address.js";
import { alertControls } from "./controls.js";
import { h, svg } from "./dom.js";
import { NO_DATA, percent, when } from "./format.js";
import { icon } from "./icons.js";
import { STATUSES, toneOf } from "./status.js";
import { headline, words } from "./words.js";

// A table with more columns than this stacks each row's cells where it is narrow.
const COLUMNS_ON_A_PHONE = 4;

export function peerLink(peerId) {
  return h("a", { class: "name", href: peerAddress(peerId) }, h("bdi", {}, peerId));
}

/** An agent wrote the link, so it is followed only to a web page, which learns nothing of ours. */
export function outsideLink(url, label = url) {
  if (!/^https?:\/\//i.test(url)) return h("bdi", {}, url);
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

/** Stated confidence and accuracy on one line from 0 to 100%. The bar between them is the gap. */
export function gapBar({ mean_confidence: says, accuracy: right }, tone) {
  if (right == null) return h("span", { class: "muted" }, NO_DATA);
  const across = (share) => `${(100 * share).toFixed(1)}%`;
  const line = (kind, from, to) =>
    svg("line", { class: kind, x1: across(from), x2: across(to), y1: 8, y2: 8 });
  const label = `Says ${percent(says)}, right ${percent(right)}`;
  return svg(
    "svg",
    { class: `gap-bar ${tone}`, role: "img", "aria-label": label },
    line("track", 0, 1),
    line("gap", says, right),
    svg("circle", { class: "says", cx: across(says), cy: 8, r: 4.5 }),
    svg("circle", { class: "right", cx: across(right), cy: 8, r: 3.5 }),
  );
}

export function timeOf(at) {
  return when(at) === NO_DATA ? null : h("time", { datetime: at, title: at }, when(at));
}

/** What an operator did, such as "Pardon by maria: the grader was down". */
export function signed(deed, { actor, reason }) {
  return [deed, actor && [" by ", h("bdi", {}, actor)], reason && [": ", h("bdi", {}, reason)]];
}

function operatorsNote({ acknowledged, evidence }) {
  if (acknowledged) return signed(`Acknowledged until ${when(acknowledged.until)}`, acknowledged);
  const act = evidence?.operator;
  if (act?.action === "acknowledge") return signed("Acknowledgement taken back", act);
  return act && signed(words(act.action), act);
}

/** One verdict. With `named`, it leads with a link to its peer. `controls` suit a firing alert. */
export function verdictItem(verdict, { named = false, controls = false } = {}) {
  const tone = toneOf(verdict);
  const title = h("bdi", { class: "headline" }, headline(verdict));
  const action = words(tone === "ended" ? verdict.status : verdict.directive);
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
    h("p", {}, verdict.message),
    note && h("p", { class: "note" }, note),
    controls && alertControls(verdict),
  );
}
