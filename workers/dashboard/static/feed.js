// The newest verdicts, newest first.

import { h, patch } from "./dom.js";
import { count } from "./format.js";
import { verdictItem } from "./parts.js";
import { headline } from "./words.js";

export const FEED_LENGTH = 200;

export class Feed {
  #list = h("ol", { class: "verdicts", tabindex: 0, "aria-label": "Verdicts, newest first" });
  #pause = h("button", { class: "button", "aria-pressed": "false" }, "Pause");
  #empty = h("p", { class: "empty" });
  #spoken = h("p", { class: "unseen", role: "status" });
  element = h(
    "aside",
    { class: "feed panel", "aria-label": "Verdict feed" },
    h("header", {}, h("h2", {}, "Verdicts"), this.#pause),
    this.#list,
    this.#empty,
    this.#spoken,
  );
  // Both by verdict id, oldest first.
  #shown = new Map();
  #held = null;

  constructor({ live }) {
    this.#pause.hidden = !live;
    this.#pause.addEventListener("click", () => {
      const held = this.#held;
      this.#held = held ? null : new Map();
      this.#pause.ariaPressed = String(!held);
      patch(this.#pause, held ? "Pause" : "Resume");
      if (held) this.add([...held.values()]);
    });
  }

  /** Start again from these verdicts, oldest first. */
  reset(verdicts) {
    if (this.#held) return this.add(verdicts);
    this.#shown.clear();
    this.#list.replaceChildren();
    this.#insert(verdicts);
  }

  add(verdicts) {
    const fresh = verdicts.filter((verdict) => !this.#shown.has(verdict.verdict_id));
    if (!fresh.length) return;
    if (this.#held) {
      for (const verdict of fresh) this.#held.set(verdict.verdict_id, verdict);
      this.#held = new Map([...this.#held].slice(-FEED_LENGTH));
      const more = this.#held.size === FEED_LENGTH ? "+" : "";
      return patch(this.#pause, `Resume (${count(this.#held.size)}${more} new)`);
    }
    for (const item of this.#insert(fresh)) item.classList.add("fresh");
    const last = fresh.at(-1);
    patch(this.#spoken, `${last.peer_id}: ${headline(last)}, ${last.status}`);
  }

  #insert(verdicts) {
    const items = [];
    for (const verdict of verdicts.slice(-FEED_LENGTH)) {
      if (this.#shown.has(verdict.verdict_id)) continue;
      items.unshift(verdictItem(verdict, { named: true }));
      this.#shown.set(verdict.verdict_id, items[0]);
    }
    this.#list.prepend(...items);
    for (const [id, item] of [...this.#shown].slice(0, -FEED_LENGTH)) {
      item.remove();
      this.#shown.delete(id);
    }
    patch(this.#empty, !this.#shown.size && "No verdicts. One is issued when an alert changes.");
    return items;
  }
}
