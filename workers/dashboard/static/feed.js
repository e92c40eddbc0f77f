// The newest verdicts, newest first.

import { addressOf } from "./address.js";
import { Aim } from "./aim.js";
import { h, patch } from "./dom.js";
import { count } from "./format.js";
import { verdictItem } from "./parts.js";
import { headline } from "./words.js";

export const FEED_LENGTH = 200;

const DROPPED = `Only the newest ${FEED_LENGTH} are here. Each peer's page has its own history.`;

export class Feed {
  name = "verdicts";
  label = "Verdicts";
  address = addressOf({ page: this.name });
  #list = h("ol", { class: "verdicts", tabindex: 0, "aria-label": "Verdicts, newest first" });
  #waiting = h("span", { class: "held" });
  #pause = h("button", { class: "button", "aria-pressed": "false" }, "Pause");
  #empty = h("p", { class: "empty" });
  #footer = h("footer", {});
  #spoken = h("p", { class: "unseen", role: "status" });
  element = h(
    "aside",
    { class: "feed panel", "aria-label": "Verdict feed" },
    h("header", {}, h("h2", {}, "Verdicts"), this.#waiting, this.#pause),
    this.#list,
    this.#empty,
    this.#footer,
    this.#spoken,
  );
  #aim = new Aim(this.#list, () => this.#catchUp());
  #paused = false;
  // The verdicts, and the elements of those that are drawn. Both are by id, oldest first.
  #latest = new Map();
  #shown = new Map();

  constructor({ live }) {
    this.#pause.hidden = !live;
    this.#pause.addEventListener("click", () => {
      this.#paused = !this.#paused;
      this.#pause.ariaPressed = String(this.#paused);
      this.#catchUp();
    });
  }

  /** Start again from these verdicts, oldest first. */
  reset(verdicts) {
    this.#latest.clear();
    this.#keep(verdicts);
    // Unless they carry on from what is drawn, that may be another store's. No pause keeps it.
    if (!this.#latest.has([...this.#shown.keys()].at(-1))) this.#draw();
    this.#catchUp();
  }

  add(verdicts) {
    this.#keep(verdicts);
    this.#catchUp();
  }

  #keep(verdicts) {
    for (const verdict of verdicts) this.#latest.set(verdict.verdict_id, verdict);
    this.#latest = new Map([...this.#latest].slice(-FEED_LENGTH));
  }

  #catchUp() {
    const fresh = [...this.#latest.values()].filter((each) => !this.#shown.has(each.verdict_id));
    const isHeld = this.#paused || this.#aim.held;
    const more = fresh.length === FEED_LENGTH ? "+" : "";
    const waiting = isHeld && fresh.length > 0 && `${count(fresh.length)}${more} new`;
    patch(this.#pause, this.#paused ? ["Resume", waiting && ` (${waiting})`] : "Pause");
    patch(this.#waiting, !this.#paused && waiting);
    if (isHeld || !fresh.length) return;
    this.#draw();
    for (const each of fresh) this.#shown.get(each.verdict_id).classList.add("fresh");
    const last = fresh.at(-1);
    patch(this.#spoken, `${last.peer_id}: ${headline(last)}, ${last.status}`);
  }

  /** Items that stay are left in the document, so that scroll position and focus stay too. */
  #draw() {
    for (const [id, item] of this.#shown) if (!this.#latest.has(id)) item.remove();
    const shown = new Map();
    let below = null;
    for (const [id, verdict] of this.#latest) {
      const item = this.#shown.get(id) ?? verdictItem(verdict, { named: true });
      if (!item.parentNode) this.#list.insertBefore(item, below);
      shown.set(id, (below = item));
    }
    this.#shown = shown;
    patch(this.#empty, !shown.size && "No verdicts. One is issued when an alert changes.");
    patch(this.#footer, shown.size === FEED_LENGTH && DROPPED);
  }
}
