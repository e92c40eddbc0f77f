// The review page: spot checks one at a time, by keyboard. It shows no label and no confidence.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { h, onClick, patch } from "./dom.js";
import { LONGEST_ID, count, plural, when } from "./format.js";
import { field } from "./forms.js";
import { badge, callout, card, outsideLink } from "./parts.js";
import { Queue } from "./queue.js";

const READ_AHEAD = 50;
const MOST_LISTED = 1000;
const MOST_COUNTED = 10_000;
const RECENT_SHOWN = 8;
const OUTCOMES = { t: true, f: false, v: null };
const ALIASES = { arrowleft: "←", arrowright: "→" };

export class ReviewPage {
  name = "review";
  label = "Review";
  needs = "list_reviews";
  address = addressOf({ page: this.name });
  #title = h("h1", { tabindex: -1 }, this.label);
  #progress = h("span", { class: "muted", role: "status" });
  #claim = h("section", { class: "card claim", "aria-label": "Claim", "aria-live": "polite" });
  #keys = h("div", { class: "controls keys" });
  #input = h("input", { required: true, maxlength: LONGEST_ID, autocomplete: "off", dir: "auto" });
  #form = h(
    "form",
    { hidden: true },
    field("The right answer", this.#input),
    h("button", { class: "button" }, "Record"),
  );
  #rest = h("div", { class: "column" });
  element = h(
    "div",
    { class: "page review" },
    h("header", {}, this.#title, this.#progress),
    h("div", { class: "column" }, this.#claim, this.#keys, this.#form, this.#rest),
  );
  #queue = new Queue(() => this.#draw());
  // How many wait on the server, and have not been answered here. Null until it has said.
  #waiting = null;
  #asked = 0;

  constructor() {
    onClick(this.element, "key", (key) => this.#take(key));
    onClick(this.element, "entry", (place) => {
      this.#queue.revisit(this.#queue.handled[place]);
      this.#moved();
    });
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      const answer = this.#input.value.trim();
      if (answer) this.#answer({ answer });
    });
    this.#input.addEventListener("keydown", (event) => event.key === "Escape" && this.#moved());
  }

  open() {
    this.#moved();
    this.refresh();
  }

  /** Resolves to the error if the queue could not be loaded. */
  async refresh() {
    const [asked, queue] = [++this.#asked, this.#queue];
    const passed = queue.handled.filter((entry) => !entry.settled).length;
    const limit = Math.min(passed + READ_AHEAD, MOST_LISTED);
    const listed = await get("reviews", { limit }).catch((error) => error);
    if (listed instanceof Error) return listed;
    if (asked !== this.#asked) return null;
    queue.update(listed.reviews);
    this.#waiting = listed.waiting;
    this.#draw();
    return null;
  }

  press(event) {
    const key = event.key.toLowerCase();
    // A key that is held down must not answer claims that nobody has read.
    if (!event.repeat && this.#take(ALIASES[key] ?? key)) event.preventDefault();
  }

  /** Whether the key means anything now. */
  #take(key) {
    const queue = this.#queue;
    const review = queue.current?.review;
    if (key === "←" || key === "→") queue.step(key === "←" ? -1 : 1);
    else if (key === "r" && !review) queue.unskip();
    else if (!review) return false;
    else if (key === "s") queue.skip();
    else if (Object.hasOwn(OUTCOMES, key)) queue.answer({ outcome: OUTCOMES[key] });
    else if (key === "a" && review.answer != null) return this.#askForAnswer();
    else if (key === "o") return this.#claim.querySelector("a.link")?.click() ?? true;
    else return false;
    this.#moved();
    return true;
  }

  #askForAnswer() {
    this.#form.hidden = false;
    this.#input.focus();
    return true;
  }

  #answer(said) {
    this.#queue.answer(said);
    this.#moved();
  }

  #moved() {
    this.#form.hidden = true;
    this.#form.reset();
    // Off any button, where Enter or Space would answer the next claim too.
    this.#title.focus({ preventScroll: true });
    this.#draw();
    if (this.#queue.ahead === READ_AHEAD / 2) this.refresh();
  }

  #draw() {
    const queue = this.#queue;
    const { current, handled } = queue;
    const answered = queue.inState("sending", "sent");
    const left = this.#waiting - answered.filter((entry) => !entry.settled).length;
    const more = this.#waiting === MOST_COUNTED ? " or more" : "";
    const progress = `${count(left)}${more} waiting · ${count(answered.length)} answered`;
    patch(this.#progress, this.#waiting != null && progress);
    patch(this.#claim, current ? claimOf(current) : this.#whyNone(left));
    patch(this.#keys, keysFor(current, handled.length > 0));
    const failed = queue.inState("failed");
    const shown = new Set([...failed, ...handled.slice(-RECENT_SHOWN).reverse()]);
    const items = [...shown].map((entry) => handledItem(entry, handled.indexOf(entry)));
    const lost = `${plural(failed.length, "answer")} could not be recorded. Choose one below.`;
    patch(
      this.#rest,
      h("div", { role: "alert" }, failed.length > 0 && callout("accused", lost)),
      items.length > 0 &&
        card("Your answers", { about: "Choose one to correct it." }, h("ol", {}, items)),
    );
  }

  #whyNone(left) {
    const skipped = this.#queue.inState("skipped").filter((entry) => !entry.settled).length;
    const isLoading =
      this.#waiting == null || (left > skipped && !this.#queue.inState("failed").length);
    const why = "Claims are drawn for review while the policy's spot_check_rate is above 0.";
    return h(
      "div",
      { class: "empty" },
      h("h2", {}, isLoading ? "Loading…" : `No ${skipped ? "other " : ""}claim waits for review`),
      skipped ? keyButton("r", `Return to the ${count(skipped)} skipped`) : !isLoading && why,
    );
  }
}

function keyButton(key, label, { tone = "", can = true } = {}) {
  const attributes = { class: `button ${tone}`, "data-key": key, "aria-disabled": String(!can) };
  return h("button", attributes, label, h("kbd", { "aria-hidden": "true" }, key.toUpperCase()));
}

function keysFor(entry, canGoBack) {
  const can = entry != null;
  return [
    keyButton("t", "True", { tone: "toned calibrated", can }),
    keyButton("f", "False", { tone: "toned accused", can }),
    keyButton("v", "Cannot be judged", { can }),
    keyButton("a", "Right answer…", { can: entry?.review.answer != null }),
    keyButton("s", "Skip", { can }),
    keyButton("←", "Previous", { can: canGoBack }),
  ];
}

function saidOf({ said }) {
  if (!said) return ["unknown", "Skipped"];
  if ("answer" in said) return ["info", `Answer: ${said.answer}`];
  if (said.outcome == null) return ["retired", "Void"];
  return said.outcome ? ["calibrated", "True"] : ["accused", "False"];
}

function noticeOf(entry) {
  const { state, said, trouble, settled, isDisputed } = entry;
  if (isDisputed) {
    const next = "The claim is disputed. Answer again only to overrule them.";
    return callout("warning", `Another reviewer has settled it otherwise. ${next}`);
  }
  if (state === "failed") return callout("accused", `Not recorded: ${trouble} Answer it again.`);
  if (said) return callout("info", `You said: ${saidOf(entry)[1]}. Another answer corrects that.`);
  return settled && callout("info", "This no longer waits: someone else may have answered it.");
}

function linkLine(url) {
  const link = outsideLink(url);
  return h(
    "p",
    {},
    link,
    link.href && h("span", { class: "hint" }, h("kbd", {}, "O"), " opens it"),
  );
}

function claimOf(entry) {
  const { peer_id, claim_id, claimed_at, statement, link, answer, question_id, domain } =
    entry.review;
  const detail = (name, value) =>
    value != null && h("div", {}, h("dt", {}, name), h("dd", {}, h("bdi", {}, value)));
  const lines = statement?.split(/\r?\n/).map((line) => h("p", { dir: "auto" }, line));
  return [
    h("h2", {}, answer == null ? "Is this true?" : "Is this answer right?"),
    noticeOf(entry) || h("template"),
    lines
      ? h("blockquote", { tabindex: 0 }, lines)
      : h("p", { class: "nothing" }, "No words are stored for this claim. Find it by its id."),
    answer != null && h("p", { class: "answer" }, "Its answer: ", h("bdi", {}, answer)),
    link && linkLine(link),
    h(
      "dl",
      {},
      detail("Peer", peer_id),
      detail("Claim", claim_id),
      detail("Question", question_id),
      detail("Domain", domain),
      detail("Made", when(claimed_at)),
    ),
  ];
}

function handledItem(entry, place) {
  const { statement, claim_id } = entry.review;
  const mark = { failed: ["warning", "Not recorded"], sending: ["unknown", "Sending…"] }[
    entry.state
  ];
  const text = h("bdi", {}, statement?.split(/\r?\n/)[0] || claim_id);
  return h("li", {}, h("button", { "data-entry": place }, text, badge(...(mark ?? saidOf(entry)))));
}
