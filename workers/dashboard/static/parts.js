// The pieces that the pages are made of.

import { h, svg } from "./dom.js";
import { NO_DATA, percent, when } from "./format.js";
import { icon } from "./icons.js";
import { STATUSES, toneOf } from "./status.js";
import { headline, words } from "./words.js";

export function peerAddress(peerId) {
  return `#${new URLSearchParams({ peer: peerId })}`;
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
  const kind = (index) => ({ class: headings[index].startsWith(">") ? "figure" : null });
  const head = headings.map((text, index) => h("th", kind(index), text.replace(/^>/, "")));
  const cells = (row) => row.map((cell, index) => h("td", kind(index), cell ?? NO_DATA));
  return h(
    "div",
    { class: "scroller", tabindex: 0, role: "group", "aria-label": label },
    h(
      "table",
      {},
      h("thead", {}, h("tr", {}, head)),
      h(
        "tbody",
        {},
        rows.map((row) => h("tr", {}, cells(row))),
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

/** One verdict. With `named`, it leads with a link to its peer. */
export function verdictItem(verdict, { named = false } = {}) {
  const tone = toneOf(verdict);
  const title = h("bdi", { class: "headline" }, headline(verdict));
  const link = h("a", { href: peerAddress(verdict.peer_id) }, h("bdi", {}, verdict.peer_id));
  const action = words(tone === "ended" ? verdict.status : verdict.directive);
  const code = `${verdict.verdict}, ${verdict.severity}`;
  const tag = h("span", { class: "tag", title: code }, action);
  return h(
    "li",
    { class: `verdict ${tone}` },
    icon(tone),
    h("div", { class: "top" }, named ? link : [title, tag], timeOf(verdict.at)),
    named && h("div", { class: "top" }, title, tag),
    h("p", {}, verdict.message),
  );
}
