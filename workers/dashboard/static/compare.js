// Two versions of a peer, or two peers, side by side.

import { get } from "./api.js";
import { h } from "./dom.js";
import { NO_DATA, count, decimal, plural, rate, withSign } from "./format.js";
import { field, idInput, question } from "./forms.js";
import { said } from "./page.js";
import { badge, card, intervalBar, peerLink, table } from "./parts.js";

const CONCLUSIONS = {
  better: ["calibrated", "B is better"],
  worse: ["accused", "B is worse"],
  mixed: ["warning", "Mixed"],
  alike: ["info", "Alike"],
  too_early: ["unknown", "Too early to say"],
};
const OUTCOMES = {
  trusted: "Trusted",
  corrected: "A judge's, corrected by spot checks",
  judge: "A judge's, unchecked",
};

const inPoints = (value) => withSign(100 * value, 1);
const inScore = (value) => withSign(value, 3);
// Each has its name, how to write a side and a difference, and the sign of a change for the better.
const MEASURES = {
  accuracy: ["Right", rate, inPoints, 1],
  brier: ["Brier", decimal, inScore, -1],
  overconfidence: ["Gap", inPoints, inPoints, 0],
  approved_share: ["Approved", rate, inPoints, 0],
};

export const COMPARE = { name: "compare", label: "Compare", needs: "compare", choices, cards };

export async function peersLike(text = "") {
  const { peers } = await get("peers", { search: text && `${text}*`, limit: 20 });
  return peers.map((peer) => peer.peer_id);
}

async function namesIn(peer_id, pick) {
  return peer_id ? pick(await get("peer", { peer_id })).filter(Boolean) : [];
}

function choices(address) {
  const versions = (report) => report.versions.versions.map((each) => each.version);
  const domains = (report) => report.calibration.domains.map((each) => each.domain);
  const optional = { placeholder: "Optional" };
  const box = (label, name, suggest, attributes) =>
    field(label, idInput(name, address[name], { suggest, ...attributes }));
  return question(
    { page: address.page },
    "Compare",
    box("Peer A", "a", ({ a }) => peersLike(a), { required: true }),
    box("Version of A", "a_version", ({ a }) => namesIn(a, versions), optional),
    box("Peer B", "b", ({ b }) => peersLike(b), { placeholder: "The same peer" }),
    box("Version of B", "b_version", ({ a, b }) => namesIn(b ?? a, versions), optional),
    box("Domain", "domain", ({ a }) => namesIn(a, domains), { placeholder: "Every domain" }),
  );
}

async function cards({ a, b, a_version, b_version, domain }, signal) {
  if (!a) return said("Name one peer to compare its last two versions, or name two peers.");
  const found = await get(
    "compare",
    { a, b, a_version, b_version, domain },
    { signal, slow: true },
  );
  const [tone, conclusion] = CONCLUSIONS[found.conclusion];
  const questions = found.shared_questions;
  const shared = `The two share ${questions ? plural(questions, "question") : "no questions"}.`;
  return [
    card(
      "Conclusion",
      { wide: true },
      h("p", { class: "conclusion" }, badge(tone, conclusion), h("span", {}, found.sentence)),
      table(
        "The two sides",
        ["Side", "Version", ">Claims", ">Scored", "Outcomes"],
        [sideRow("A", found.a), sideRow("B", found.b)],
      ),
    ),
    card(
      "Differences",
      { about: `A difference whose interval holds 0 may be luck. ${shared}`, wide: true },
      table(
        "B against A",
        ["Measure", ">A", ">B", ">B − A", ">95% interval", "Against 0"],
        Object.entries(MEASURES).map(([name, measure]) => differenceRow(found[name], measure)),
      ),
    ),
  ];
}

function sideRow(letter, { peer_id, version, claims, scored, outcomes }) {
  return [
    [`${letter}: `, peerLink(peer_id)],
    version ? h("bdi", {}, version) : h("em", {}, version == null ? "All" : "None named"),
    count(claims),
    count(scored),
    OUTCOMES[outcomes],
  ];
}

function differenceRow({ a, b, difference, low, high }, [name, ofSide, ofDifference, better]) {
  const cells = [name, a == null ? null : ofSide(a), b == null ? null : ofSide(b)];
  cells.push(difference == null ? null : ofDifference(difference));
  if (low == null) return [...cells, NO_DATA, NO_DATA];
  const change = better * ((low > 0) - (high < 0));
  const reach = 2.2 * Math.max(-low, high) || 1;
  const places = [difference, low, high].map((value) => 0.5 + value / reach);
  const tone = { 1: "calibrated", "-1": "accused" }[change] ?? "unknown";
  const interval = `${ofDifference(low)} to ${ofDifference(high)}`;
  return [...cells, interval, intervalBar(...places, { tone, mark: 0.5 })];
}
