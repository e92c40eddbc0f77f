// One peer's page.

import { domainsCard, evidenceCard, keyFigures, reliabilityCard } from "./calibration.js";
import { capabilitiesCard } from "./capabilities.js";
import { coverageCard, stakesCard } from "./claims.js";
import { peerControls } from "./controls.js";
import { decisionCards } from "./decisions.js";
import { h, onClick, patch } from "./dom.js";
import { exhibitsCard, findingsCard, waysOutCard } from "./findings.js";
import { icon } from "./icons.js";
import { journalCard } from "./journal.js";
import { backButton, badge, callout, card, timeOf, verdictItem } from "./parts.js";
import { gravestFirst } from "./status.js";
import { words } from "./words.js";

export class PeerPage {
  #title = h("h1", { tabindex: -1 });
  #badge = h("span", { class: "standing" });
  #content = h("div", { class: "cards" });
  element = h(
    "div",
    { class: "peer" },
    h("header", {}, backButton(), this.#title, this.#badge),
    this.#content,
  );
  #load;
  #peerId = null;
  #offset = 0;
  #asked = 0;
  #drawn = false;

  /** `load(peerId, journalOffset)` resolves to { report, journal }, or to { absent: why }. */
  constructor(load) {
    this.#load = load;
    onClick(this.#content, "offset", (offset) => {
      this.#offset = Number(offset);
      this.refresh();
    });
  }

  open(peerId) {
    this.#peerId = peerId;
    this.#offset = 0;
    patch(this.#title, h("bdi", {}, peerId));
    this.#say("Loading…");
    this.#title.focus();
    this.refresh();
  }

  close() {
    this.#peerId = null;
    this.#asked += 1;
  }

  /** Resolves to the error if the peer could not be loaded. */
  async refresh() {
    if (this.#peerId == null) return null;
    const [asked, offset] = [++this.#asked, this.#offset];
    try {
      const { report, journal, absent } = await this.#load(this.#peerId, offset);
      if (asked !== this.#asked) return null;
      if (absent) this.#say(absent);
      else this.#draw(report, { ...journal, offset });
      return null;
    } catch (error) {
      if (asked === this.#asked && !this.#drawn) this.#say(`Not loaded. ${error.message}`);
      return error;
    }
  }

  #say(text) {
    this.#drawn = false;
    patch(this.#badge);
    this.#content.replaceChildren(h("p", { class: "empty wide" }, text));
  }

  #draw(report, journal) {
    const { calibration, overview, team } = report;
    const sections = [
      [
        ["calibration_divergence"],
        [
          reliabilityCard(calibration),
          evidenceCard(calibration),
          findingsCard(calibration),
          exhibitsCard(overview),
          waysOutCard(calibration),
          domainsCard(calibration),
        ],
      ],
      [["concealment", "capability_divergence"], [capabilitiesCard(report.capabilities)]],
      [["projection"], [journalCard(report.evidence, journal)]],
    ];
    const troubled = ([kinds]) => report.alerts.some((alert) => kinds.includes(alert.kind));
    const cards = [
      peerControls(report),
      summaryCard(report),
      // What an alert is about comes first.
      ...sections.toSorted((a, b) => troubled(b) - troubled(a)).flatMap(([, each]) => each),
      ...decisionCards(report),
      stakesCard(report),
      coverageCard(report),
      historyCard(report),
    ];
    this.#drawn = true;
    patch(
      this.#badge,
      badge(overview.tone, overview.label),
      team != null && h("span", { class: "muted" }, "Team ", h("bdi", {}, team)),
    );
    // An absent card keeps its place, so that one which appears later disturbs no other.
    patch(
      this.#content,
      cards.map((each) => each ?? h("template")),
    );
  }
}

function summaryCard(report) {
  const { alerts, calibration, overview } = report;
  const explained = alerts.some((alert) => alert.kind === "calibration_divergence");
  // A verdict's own message is as it was published, and stays so in the history.
  const current = (alert) => ({ ...alert, message: overview.messages[alert.alert_id] ?? alert.message });
  return h(
    "section",
    { class: `card wide summary ${overview.tone}`, "aria-label": "Verdict" },
    h("h2", {}, overview.advice),
    h(
      "ul",
      { class: "verdicts" },
      gravestFirst(alerts).map((alert) => verdictItem(current(alert), { controls: true })),
    ),
    !explained && h("p", { class: "muted" }, calibration.sentence),
    [...overview.cautions, overview.low_stakes].map((text) => text && callout("warning", text)),
    keyFigures(report),
  );
}

function turnItem({ action, version, detail, actor, reason, at }) {
  const title = [words(action), version ?? detail].filter(Boolean).join(": ");
  const by = actor && ["By ", h("bdi", {}, actor), reason ? ": " : "."];
  return h(
    "li",
    { class: "verdict info" },
    icon("info"),
    h("div", { class: "top" }, h("bdi", { class: "headline" }, title), timeOf(at)),
    (actor || reason) && h("p", {}, by, reason && h("bdi", {}, reason)),
  );
}

function historyCard({ verdicts, turns, policy_version: policy }) {
  const entries = [
    ...verdicts.toSorted((a, b) => b.seq - a.seq).map((each) => [each.at, verdictItem(each)]),
    ...turns.toReversed().map((each) => [each.at, turnItem(each)]),
  ].sort(([a], [b]) => new Date(b) - new Date(a));
  if (!entries.length) return null;
  return card(
    "History",
    { about: `Its latest verdicts, and what operators did. Policy version: ${policy}.`, wide: true },
    h(
      "ol",
      { class: "verdicts" },
      entries.map(([, item]) => item),
    ),
  );
}
